"""All the goals of one model, and the copy of it that shows which of them a run reached."""

from pathlib import Path

from onnx_matrix.cases import models
from onnx_matrix.cases.case import Model
from onnx_matrix.cases.reach import hiding_places, keys, lengths, ties
from onnx_matrix.cases.reach.branches import Branches, Sides
from onnx_matrix.cases.reach.conditions import Conditions
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample
from onnx_matrix.cases.reach.flat_outputs import FlatOutput
from onnx_matrix.cases.reach.goals import Candidate, Goal, label
from onnx_matrix.cases.reach.leaves import Leaves
from onnx_matrix.cases.reach.vocabulary import Vocabulary
from onnx_matrix.graph import branch_counts, trees
from onnx_matrix.graph.flow import Flow
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record


class Survey(Record):
    probe: Model
    """The model with every watched value among its outputs. Often that is the model itself."""
    goals: list[Goal]
    wanted: list[Candidate]
    """Samples to add whatever they reach."""
    unwatched: list[str]
    """Nodes with parts that lie in a body, from which no value can be watched."""
    scores: list[str]
    """The probe's outputs that show a tied vote."""


def survey(model: Model, first: FirstSample, is_golden: bool) -> Survey:
    """Find the model's goals. A flat output matters only in the model from which the golden comes."""
    proto = models.parse(Path(model.path))
    flow = Flow(proto)
    flow.input_shapes = {name: tensor.shape for name, tensor in first.tensors.items()}
    tracer = Tracer(flow, first)
    conditions = Conditions(flow, first, tracer)
    probe = flow.model
    goals: list[Goal] = []
    if "If" in model.ops:
        probe = pb.ModelProto()
        probe.CopyFrom(flow.model)
        for counted in branch_counts.add_counts(probe):
            if not _is_constant(counted.node.input[0], flow):
                goals.append(Branches(counted, conditions))
    goals += _switched_wheres(model, conditions)
    with_parts = _goals_with_parts(flow, first, tracer)
    in_main_graph = {name for node in probe.graph.node for name in node.output}
    unwatched = []
    for node, goal in with_parts:
        if node.output[0] in in_main_graph:
            goals.append(goal)
        else:
            unwatched.append(label(node))
    if is_golden:
        for name, last_op in hiding_places.flattened_outputs(model, proto).items():
            goals.append(FlatOutput(name, last_op, first, tracer))
    wanted = lengths.candidates(hiding_places.settings(model), flow, first)
    scores = ties.score_names(probe.graph)
    watched = [goal.watched for goal in goals] + scores
    return Survey(_with_outputs(model, probe, watched), goals, wanted, unwatched, scores)


def _switched_wheres(model: Model, conditions: Conditions) -> list[Sides]:
    """Return a goal for each condition of a Where that follows from switches alone, as an If's would."""
    switches = set(hiding_places.switches(model))
    goals = {}
    for node in conditions.flow.model.graph.node:
        if switches and node.op_type == "Where" and node.input and node.input[0] not in goals:
            inputs = conditions.inputs_behind([node.input[0]])
            if inputs and switches.issuperset(inputs):
                goals[node.input[0]] = Sides(node, conditions)
    return list(goals.values())


def _goals_with_parts(flow: Flow, first: FirstSample, tracer: Tracer) -> list[tuple["pb.NodeProto", Goal]]:
    """Return the goals of vocabularies, ensembles and encoders, each with its node."""
    nodes = [node for node in flow.nodes if node.input]
    goals: list[tuple[pb.NodeProto, Goal]] = []
    for node in nodes:
        if node.op_type == "TfIdfVectorizer":
            goals.append((node, Vocabulary(node, flow, first, tracer)))
        elif node.op_type == "DictVectorizer" and node.input[0] in first.maps:
            goals.append((node, keys.MapKeys(node, first)))
        elif node.op_type in hiding_places.ENSEMBLES and (ensemble := trees.read(node)):
            goals.append((node, Leaves(node, ensemble, first, tracer)))
    encoders = [node for node in nodes if node.op_type in hiding_places.ENCODERS]
    return goals + [(goal.encoder.node, goal) for goal in keys.goals_for(encoders, first, tracer)]


def _is_constant(name: str, flow: Flow) -> bool:
    """Whether a value follows from constants alone, so that no input can change it."""
    read = {name}
    for number in flow.ancestors([name]):
        read.update(flow.reads[number])
    if any(entry.name in read for entry in flow.model.graph.input):
        return False
    return all(each in flow.producer or flow.constant(each) is not None for each in read)


def _with_outputs(model: Model, proto: "pb.ModelProto", names: list[str]) -> Model:
    """Return the model if it gives these values. Otherwise write `proto` so that it does."""
    if {port.name for port in model.outputs}.issuperset(names):
        return model
    # A ZipMap's output is slow to store, and shows nothing that is watched.
    tensors = [entry for entry in proto.graph.output if not entry.type.HasField("sequence_type")]
    present = {entry.name for entry in tensors}
    added = [pb.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name not in present]
    del proto.graph.output[:]
    proto.graph.output.extend([*tensors, *added])
    return models.write_runnable(proto, model)
