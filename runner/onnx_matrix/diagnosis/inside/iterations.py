"""Makes models of the first iterations of a Loop or a Scan, and of one iteration's body on its own."""

from collections.abc import Iterable, Sequence

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.diagnosis.inside import places
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner
from onnx_matrix.graph import inliner, subgraphs
from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import bodies_of, pb
from onnx_matrix.graph.tensors import to_tensor
from onnx_matrix.values import Value, Values

# A Loop may state no trip count, or one that only stands for "until the condition is false".
_MAX_ITERATIONS = 1 << 20

FedModel = tuple["pb.ModelProto", Values]


def iterations_of(submodel: Submodel, runner: SubmodelRunner) -> "Iterations | None":
    """Return the iterations of a submodel that is one Loop or one Scan, if its operands can be had."""
    node, *others = submodel.model.graph.node
    if others or node.op_type not in ("Loop", "Scan"):
        return None
    if len(node.input) != len(next(bodies_of(node)).input):
        return None  # the Scan of opset 8, which also has batches
    operands = {}
    for name in filter(None, node.input):
        value = runner.value_of(name)
        if value is None:
            return None
        operands[name] = value
    kind = _LoopIterations if node.op_type == "Loop" else _ScanIterations
    return kind(submodel, operands, runner)


class Iterations:
    """What Loop and Scan share. The values that they carry are the node's first outputs."""

    def __init__(self, submodel: Submodel, operands: Values, runner: SubmodelRunner) -> None:
        self._submodel = submodel
        self._node = submodel.model.graph.node[0]
        self._operands = operands
        self._runner = runner
        self._blobs = storage.cached_blobs()

    def most(self) -> int:
        """Return how many iterations there are at most."""
        raise NotImplementedError

    def first(self, count: int) -> FedModel:
        """Return the submodel, made to stop after `count` iterations."""
        model = self._copy(self._submodel.outputs)
        return model, self._submodel.inputs | self._stop_after(count, model)

    def alone(self, number: int) -> FedModel | None:
        """Return the body as a model, fed what that iteration gets on the trusted cell. The first is 0."""
        carried = self._carried_after(number)
        if carried is None:
            return None
        body = pb.GraphProto()
        body.CopyFrom(next(bodies_of(self._node)))
        places.enter(self._node, "body", body.node, number)
        model = self._copy([])
        inliner.inline(model.graph, 0, body, connected=False)
        inputs = dict(self._submodel.inputs)
        for entry, value in zip(body.input, self._body_inputs(number, carried), strict=True):
            subgraphs.add_input(model, entry.name, value)
            inputs[entry.name] = value
        produced = NodeIndex(body.node).producer
        for name in dict.fromkeys(entry.name for entry in body.output):
            if name in produced:
                model.graph.output.add(name=name)
        return model, inputs

    def _carried_after(self, count: int) -> list[Value] | None:
        initial = [self._operands[name] for name in self._initial_names()]
        if count == 0 or not initial:
            return initial
        model, inputs = self.first(count)
        outputs = model.graph.node[0].output
        del model.graph.output[:]
        for number in range(len(initial)):
            outputs[number] = outputs[number] or f"carried value {number}"
            model.graph.output.add(name=outputs[number])
        outcome = self._runner.run_trusted(model, inputs)
        if outcome.state != "ok":
            return None
        return [outcome.outputs[-1][name] for name in outputs[: len(initial)]]

    def _copy(self, outputs: Iterable[str]) -> "pb.ModelProto":
        """Return a copy with these outputs, and without the shapes that hold only for every iteration."""
        model = pb.ModelProto()
        model.CopyFrom(self._submodel.model)
        del model.graph.value_info[:]
        del model.graph.output[:]
        model.graph.output.extend(pb.ValueInfoProto(name=name) for name in outputs)
        return model

    def _initial_names(self) -> Sequence[str]:
        """Return the operands that the carried values start from."""
        raise NotImplementedError

    def _stop_after(self, count: int, model: "pb.ModelProto") -> Values:
        """Change the model's node to make at most `count` iterations. Returns the inputs that this adds."""
        raise NotImplementedError

    def _body_inputs(self, number: int, carried: list[Value]) -> list[Value]:
        raise NotImplementedError


class _LoopIterations(Iterations):
    def most(self) -> int:
        if not self._node.input[0]:
            return _MAX_ITERATIONS
        trips = arrays.load_tensor(self._operands[self._node.input[0]], self._blobs)
        return min(int(trips.item()), _MAX_ITERATIONS)

    def _initial_names(self) -> Sequence[str]:
        return self._node.input[2:]

    def _stop_after(self, count: int, model: "pb.ModelProto") -> Values:
        name = "number of iterations"
        model.graph.initializer.append(to_tensor(name, self._store(np.int64(count), 0), self._blobs))
        model.graph.node[0].input[0] = name
        return {}

    def _body_inputs(self, number: int, carried: list[Value]) -> list[Value]:
        return [self._store(np.int64(number), 0), self._store(np.True_, 1), *carried]

    def _store(self, element: np.generic, position: int) -> Value:
        """Store the count or the condition in the rank that the body declares for it, which may be 1."""
        declared = next(bodies_of(self._node)).input[position].type.tensor_type.shape
        return arrays.store(np.full([1] * len(declared.dim), element), self._blobs)


class _ScanIterations(Iterations):
    def most(self) -> int:
        name, axis, _ = self._scanned()[0]
        return self._operands[name].shape[axis]

    def _initial_names(self) -> Sequence[str]:
        return self._node.input[: -len(self._scanned())]

    def _stop_after(self, count: int, model: "pb.ModelProto") -> Values:
        inputs = {}
        for position, (name, axis, order) in enumerate(self._scanned(), len(self._initial_names())):
            shorter = f"{name}, shortened as input {position}"
            inputs[shorter] = self._take(name, axis, sorted(order[:count]))
            subgraphs.add_input(model, shorter, inputs[shorter])
            model.graph.node[0].input[position] = shorter
        return inputs

    def _body_inputs(self, number: int, carried: list[Value]) -> list[Value]:
        return [*carried, *(self._take(name, axis, order[number]) for name, axis, order in self._scanned())]

    def _scanned(self) -> list[tuple[str, int, range]]:
        """Return each scanned operand with its axis, and the order in which that axis is read."""
        attributes = {attribute.name: attribute for attribute in self._node.attribute}
        names = self._node.input[-attributes["num_scan_inputs"].i :]
        zeros = pb.AttributeProto(ints=[0] * len(names))
        axes = attributes.get("scan_input_axes", zeros).ints
        directions = attributes.get("scan_input_directions", zeros).ints
        scanned = []
        for name, axis, is_reversed in zip(names, axes, directions, strict=True):
            order = range(self._operands[name].shape[axis])
            scanned.append((name, axis, order[::-1] if is_reversed else order))
        return scanned

    def _take(self, name: str, axis: int, indices: int | list[int]) -> Value:
        array = arrays.load_tensor(self._operands[name], self._blobs)
        return arrays.store(np.take(array, indices, axis), self._blobs)
