"""TensorRT without a GPU. Enums, loggers, allocators and Dims are the real bindings' own.

The classes that need a device are fakes that follow NVIDIA's documentation and compute with onnx.reference.
"""

import ctypes

import numpy as np
import onnx
import tensorrt_bindings as real
from onnx.reference import ReferenceEvaluator

from . import device
from .held import Held

__version__ = real.__version__
_MAJOR = int(__version__.partition(".")[0])
_TYPES = {1: "FLOAT", 2: "UINT8", 3: "INT8", 6: "INT32", 9: "BOOL", 10: "HALF", 11: "FLOAT", 16: "BF16"}
_TYPES[7] = "INT32" if _MAJOR == 8 else "INT64"


def __getattr__(name):
    return getattr(real, name)


def _complain(logger, message, answer=None):
    logger.log(real.ILogger.Severity.ERROR, message)
    return answer


def _kind(entry):
    return getattr(real.DataType, _TYPES[entry.type.tensor_type.elem_type])


def _declared_dtype(entry):
    return onnx.helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)


def _engine_dtype(entry):
    return np.dtype(_declared_dtype(entry) if _kind(entry).name == "BF16" else real.nptype(_kind(entry)))


def _has_fp8(model):
    return any(tensor.data_type == onnx.TensorProto.FLOAT8E4M3FN for tensor in model.graph.initializer)


class ITensor(Held):
    pass


class ILayer(Held):
    def get_input(self, index):
        return self._inputs[index]

    def get_output(self, index):
        return self._outputs[index]


class INetworkDefinition(Held):
    num_inputs = property(lambda self: len(self._inputs))
    num_layers = property(lambda self: len(self._model.graph.node))

    def get_input(self, index):
        return self._inputs[index]

    def get_layer(self, index):
        node, real_numbers = self._model.graph.node[index], ITensor(dtype=real.DataType.FLOAT)
        if "uantizeLinear" not in node.op_type:
            return ILayer(type=real.LayerType.IDENTITY)
        quantised = ITensor(dtype=real.DataType.FP8 if _has_fp8(self._model) else real.DataType.INT8)
        if node.op_type == "QuantizeLinear":
            return ILayer(type=real.LayerType.QUANTIZE, _inputs=[real_numbers], _outputs=[quantised])
        return ILayer(type=real.LayerType.DEQUANTIZE, _inputs=[quantised], _outputs=[real_numbers])


class ParserError(Held):
    def code(self):
        return self._code

    def node(self):
        return 0

    def desc(self):
        return self._text


class OnnxParser(Held):
    num_errors = property(lambda self: len(self._errors))

    def __init__(self, network, logger):
        self._network, self._errors = network, []

    def get_error(self, index):
        return self._errors[index]

    def parse_from_file(self, path):
        model = onnx.load(path)
        graph, codes = model.graph, real.ErrorCode
        if any(node.domain for node in graph.node):
            code = codes.UNSUPPORTED_NODE if _MAJOR == 8 else codes.INVALID_NODE
            self._errors.append(ParserError(_code=code, _text='creator && "Plugin not found"'))
        if device.fault("parser"):
            self._errors.append(ParserError(_code=codes.INTERNAL_ERROR, _text=f"lost its place in {path}"))
        shape_tensors = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
        outputs = {entry.name for entry in graph.output}
        self._network._model = model
        self._network._inputs = []
        for entry in graph.input:
            sizes = [dim.dim_value or -1 for dim in entry.type.tensor_type.shape.dim]
            tensor = ITensor(
                name=f"__{entry.name}" if entry.name in outputs else entry.name,
                dtype=_kind(entry),
                shape=real.Dims(sizes),
                is_shape_tensor=entry.name in shape_tensors,
                _entry=entry,
            )
            self._network._inputs.append(tensor)
        return not self._errors


class IOptimizationProfile(Held):
    def set_shape(self, name, least, usual, most):
        self._shapes[name] = (tuple(least), tuple(most))

    def set_shape_input(self, name, least, usual, most):
        self._values[name] = (least, most)


class IBuilderConfig(Held):
    def set_flag(self, flag):
        self._flags.add(flag.name)

    def clear_flag(self, flag):
        self._flags.discard(flag.name)

    def set_memory_pool_limit(self, pool, size):
        self._pools[pool.name] = size

    def add_optimization_profile(self, profile):
        self._profile = profile
        return 0


_plans = []


class Builder(Held):
    def __init__(self, logger):
        self._logger, self.max_threads = logger, 64

    def create_network(self, flags):
        # On 11 the bit that was EXPLICIT_BATCH means STRONGLY_TYPED.
        assert flags in {8: (1,), 10: (1, 2), 11: (0,)}[_MAJOR]
        return INetworkDefinition(_inputs=[], _strongly_typed=flags != 1)

    def create_builder_config(self):
        profile = self.create_optimization_profile()
        return IBuilderConfig(_flags={"TF32"}, _pools={}, _profile=profile, builder_optimization_level=3)

    def create_optimization_profile(self):
        return IOptimizationProfile(_shapes={}, _values={})

    def build_serialized_network(self, network, config):
        settings = {"level": config.builder_optimization_level, "threads": self.max_threads}
        device.note("build", flags=sorted(config._flags), pools=config._pools, **settings)
        profile, nodes = config._profile, network._model.graph.node
        for tensor in network._inputs:
            if -1 in tuple(tensor.shape) and tensor.name not in profile._shapes:
                return _complain(self._logger, f"{tensor.name} is dynamic and has no profile")
            if tensor.is_shape_tensor != (tensor.name in profile._values):
                return _complain(self._logger, f"{tensor.name}: only and all shape tensors have values")
        if network._strongly_typed and config._flags - {"TF32"}:
            return _complain(self._logger, "a strongly typed network takes no precision flag")
        if _has_fp8(network._model) and not network._strongly_typed:
            return _complain(self._logger, "FP8 needs a strongly typed network")
        quantises = any("Quantize" in node.op_type for node in nodes)
        if quantises and not network._strongly_typed and "INT8" not in config._flags:
            return _complain(self._logger, "int8 is not configured in the builder")
        if device.fault("half"):
            return _complain(self._logger, "fp16 is not configured in the builder")
        if device.fault("builder"):
            return _complain(self._logger, "Could not find any implementation for node")
        _plans.append((network, profile))
        return bytes([len(_plans) - 1])


class Runtime(Held):
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, plan):
        network, profile = _plans[plan[0]]
        inputs = {tensor.name: tensor for tensor in network._inputs}
        outputs = {entry.name: entry for entry in network._model.graph.output}
        return ICudaEngine(
            _model=network._model, _profile=profile, _inputs=inputs, _outputs=outputs, _logger=self._logger
        )


class ICudaEngine(Held):
    num_io_tensors = property(lambda self: len(self._inputs) + len(self._outputs))

    def get_tensor_name(self, index):
        return [*self._outputs, *self._inputs][index]

    def get_tensor_mode(self, name):
        return real.TensorIOMode.INPUT if name in self._inputs else real.TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return _kind(self._outputs[name])

    def is_shape_inference_io(self, name):
        return name in self._inputs and self._inputs[name].is_shape_tensor

    def get_tensor_location(self, name):
        is_shape = any(node.op_type == "Shape" and name in node.output for node in self._model.graph.node)
        on_host = is_shape or self.is_shape_inference_io(name)
        return real.TensorLocation.HOST if on_host else real.TensorLocation.DEVICE

    def create_execution_context(self):
        device.note("context")
        return IExecutionContext(_engine=self, _shapes={}, _addresses={}, _allocators={})


class IExecutionContext(Held):
    def set_input_shape(self, name, shape):
        self._shapes[name] = shape
        fixed = tuple(self._engine._inputs[name].shape)
        least, most = self._engine._profile._shapes.get(name, (fixed, fixed))
        return all(low <= size <= high for low, size, high in zip(least, shape, most, strict=True))

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return address != 0

    def set_output_allocator(self, name, allocator):
        self._allocators[name] = allocator
        return True

    def get_tensor_shape(self, name):
        shape = self._compute()[name].shape
        depends_on_data = any(node.op_type == "NonZero" for node in self._engine._model.graph.node)
        return real.Dims([-1] * len(shape) if depends_on_data else shape)

    def _compute(self):
        engine, feeds = self._engine, {}
        for name, tensor in engine._inputs.items():
            dtype, shape = _engine_dtype(tensor._entry), self._shapes[name]
            read = ctypes.string_at if tensor.is_shape_tensor else device.view
            data = read(self._addresses[name], int(np.prod(shape)) * dtype.itemsize)
            array = np.frombuffer(data, dtype).reshape(shape)
            if tensor.is_shape_tensor:
                least, most = engine._profile._values[name]
                assert np.all(least <= array) and np.all(array <= most)
            feeds[tensor._entry.name] = array.astype(_declared_dtype(tensor._entry))
        results = ReferenceEvaluator(engine._model).run(None, feeds)
        entries = engine._outputs.items()
        return {name: r.astype(_engine_dtype(e)) for (name, e), r in zip(entries, results, strict=True)}

    def execute_async_v3(self, stream):
        assert stream == 77
        if device.fault("enqueue"):
            return _complain(self._engine._logger, "Cask convolution execution", False)
        for name, array in self._compute().items():
            if self._engine.get_tensor_location(name) == real.TensorLocation.HOST:
                ctypes.memmove(self._addresses[name], array.tobytes(), array.nbytes)
                continue
            address = self._allocators[name].reallocate_output(name, 0, array.nbytes, 256)
            if not address:
                return _complain(self._engine._logger, f"no memory for {name}", False)
            assert type(address) is int and address % 256 == 0
            device.enqueue(address, array.tobytes())
            self._allocators[name].notify_shape(name, real.Dims(array.shape))
        return True
