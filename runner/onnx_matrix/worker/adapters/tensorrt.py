"""TensorRT 8.6, 10 and 11. Enum values move between them, so each is looked up by name."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import re
import sys
from typing import Any

import numpy as np

from ..adapter import Job, Unavailable, Unsupported
from ..codec import Raw
from . import model_file, refusals
from . import tensorrt_cuda as cuda
from . import tensorrt_types as types

trt: Any = None

COMPILES_IN_FIRST_RUN = True

_PRECISIONS = {"fp32": "float32", "tf32": "tf32", "fp16": "float16", "bf16": "bfloat16"}
_AMPERE = 8  # the first GPUs with TF32 and bfloat16
# From 10 on, an operator that the parser lacks is an INVALID_NODE for which it found no plugin.
_REFUSAL = re.compile(r"^UNSUPPORTED_|Plugin not found|No importer registered")
# Quantised to these, a model gets their kernels only in a strongly typed network.
_NEED_STRONG_TYPES = {"FP8", "FP4", "INT4"}
_NOT_CONFIGURED = re.compile(r"(fp16|bf16) is not configured in the builder", re.IGNORECASE)


def load() -> str:
    global trt
    # It would overrule `precision=tf32` without changing the cell.
    os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    # The bindings' own wheel has only the longer name.
    trt = importlib.import_module("tensorrt" if importlib.util.find_spec("tensorrt") else "tensorrt_bindings")
    cuda.load()
    return str(trt.__version__)


def open_model(job: Job) -> Session:
    return Session(job)


def _logger(errors: list[str]) -> Any:
    """Return a logger that adds to `errors`. TensorRT fails with None or False, and logs why."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                print(f"[TensorRT {severity.name}] {message}", file=sys.stderr, flush=True)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                errors.append(message)

    return Logger()


def _allocator(device: cuda.Device) -> Any:
    """Return an allocator for all outputs, since some shapes are known only once the engine has run."""

    class Allocator(trt.IOutputAllocator):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IOutputAllocator.__init__(self)
            self.memory: dict[str, tuple[int, int]] = {}
            self.shapes: dict[str, tuple[int, ...]] = {}
            self.failure: Exception | None = None

        # Releases that have reallocate_output_async fall back to this.
        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            try:
                self.memory[name] = (device.allocate(size, max(alignment, 1)), size)
            except Exception as error:  # the bindings would swallow it
                self.failure = error
                return 0
            return self.memory[name][0]

        def notify_shape(self, name: str, shape: Any) -> None:
            self.shapes[name] = tuple(shape)

    return Allocator()


class Session:
    """Builds an engine for a data set's exact shapes. It and its context last while those stay the same."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._precision = job["options"].get("precision", "fp32")
        self._has_int64 = hasattr(trt.DataType, "INT64")
        cuda.require_device()
        self._check_precision()
        model_file.refuse_overrides(job, "TensorRT")
        self._errors: list[str] = []
        self._logger = _logger(self._errors)
        trt.init_libnvinfer_plugins(self._logger, "")
        self._builder = trt.Builder(self._logger)
        if threads := int(job["options"].get("threads", 1)):
            self._builder.max_threads = threads
        self._runtime = trt.Runtime(self._logger)
        self._parse()
        self._engine: Any = None
        self._built_for: Any = None
        self._context: Any = None
        self._device: cuda.Device | None = None
        self._held = contextlib.ExitStack()

    def _check_precision(self) -> None:
        if self._precision != "fp32" and not hasattr(trt.BuilderFlag, self._precision.upper()):
            remedy = (
                "It needs TensorRT 10."
                if hasattr(trt.BuilderFlag, "FP16")
                else "From 11 on it computes in the model's own types: convert the model, "
                "with ModelOpt's AutoCast for one, and run that without precision=."
            )
            raise Unavailable(
                "no-such-option", f"TensorRT {trt.__version__} has no precision={self._precision}. {remedy}"
            )
        if self._precision in ("tf32", "bf16") and cuda.compute_capability() < _AMPERE:
            raise Unavailable(
                "no-such-option", f"precision={self._precision} needs an Ampere GPU or a later one."
            )

    def _parse(self) -> None:
        flags = trt.NetworkDefinitionCreationFlag
        # 8.6 has no strongly typed networks, 10 has both kinds, and 11, which lacks this flag, no other.
        self._strongly_typed = not hasattr(flags, "EXPLICIT_BATCH")
        parsed = self._parse_as(0 if self._strongly_typed else 1 << int(flags.EXPLICIT_BATCH))
        if not self._strongly_typed and hasattr(flags, "STRONGLY_TYPED") and self._needs_strong_types():
            self._strongly_typed = True
            parsed = self._parse_as(1 << int(flags.STRONGLY_TYPED))
        if self._strongly_typed and self._precision in ("fp16", "bf16"):
            detail = "A model that is quantised to FP8, FP4 or INT4 is computed in its own types."
            raise Unavailable("no-such-option", f"{detail} Leave out precision={self._precision}.")
        if not parsed:
            raise self._parse_failure()
        self._declared = model_file.output_types(self._job["model"])
        for name, declared in self._declared.items():
            if declared == types.ONNX_DOUBLE:
                raise Unsupported(f"TensorRT has no float64, and would give the output {name} as float32.")

    def _parse_failure(self) -> Exception:
        # Unlike the other enums, this one has `name` as a method.
        codes = {int(code): name for name, code in trt.ErrorCode.__members__.items()}
        lines = []
        for index in range(self._parser.num_errors):
            error = self._parser.get_error(index)
            lines.append(f"{codes.get(int(error.code()))} at node {error.node()}: {error.desc()}")
        refused = any(_REFUSAL.search(line) or refusals.says_it_lacks(line) for line in lines)
        return self._failure("parse the model", lines, Unsupported if refused else RuntimeError)

    def _parse_as(self, flags: int) -> bool:
        self._errors.clear()
        self._parser: Any = None  # before the network that it fills
        self._network = self._builder.create_network(flags)
        # The parser owns the weights, so it must outlive every build. Given a file, it finds external data.
        self._parser = trt.OnnxParser(self._network, self._logger)
        return bool(self._parser.parse_from_file(self._job["model"]))

    def _quantising_layers(self) -> list[Any]:
        layers = map(self._network.get_layer, range(self._network.num_layers))
        return [layer for layer in layers if layer.type in (trt.LayerType.QUANTIZE, trt.LayerType.DEQUANTIZE)]

    def _needs_strong_types(self) -> bool:
        """Whether the weakly typed network, parsed to its end or not, shows a need for strong types."""
        for layer in self._quantising_layers():
            if _NEED_STRONG_TYPES & {layer.get_input(0).dtype.name, layer.get_output(0).dtype.name}:
                return True
        return any("strongly" in message.lower() for message in self._errors)

    def _failure(self, what: str, lines: list[str], kind: type[Exception] = RuntimeError) -> Exception:
        # An outcome is stored by content, so it must not name where the model happened to lie.
        why = "; ".join(dict.fromkeys(lines or self._errors)).replace(self._job["model"], "the model")
        return kind(f"TensorRT could not {what}: {why or 'it gave no reason.'}")

    def _require(self, result: Any, what: str) -> Any:
        if result is None or result is False:
            raise self._failure(what, [])
        return result

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        inputs = {}
        shapes = {}
        values = {}  # of the inputs that are shapes
        for tensor in map(self._network.get_input, range(self._network.num_inputs)):
            # The parser puts two underscores before an input that is also an output.
            item = feeds[tensor.name if tensor.name in feeds else tensor.name[2:]]
            inputs[tensor.name] = types.as_input(tensor.name, item, tensor.dtype, self._has_int64)
            shapes[tensor.name] = (item.bits if isinstance(item, Raw) else item).shape
            if tensor.is_shape_tensor:
                values[tensor.name] = [int(value) for value in np.ravel(item)]
        if self._built_for != (shapes, values):
            self._release()
            self._engine = None  # frees its device memory for the builder
            self._engine = self._build(shapes, values)
            self._built_for = (shapes, values)
        self._errors.clear()
        if self._device is None:
            self._device = self._held.enter_context(cuda.Device())
        self._device.recycle()
        outputs = self._execute(self._device, inputs, shapes)
        if not self._has_int64:
            for name, array in outputs.items():
                if self._declared.get(name) == types.ONNX_INT64 and array.dtype == "int32":
                    outputs[name] = array.astype(np.int64)
        return outputs

    def _release(self) -> None:
        """Give up the execution context, the stream and the buffers."""
        self._held.close()
        self._context = self._device = None

    def _build(self, shapes: dict[str, tuple[int, ...]], values: dict[str, list[int]]) -> Any:
        self._errors.clear()
        config = self._config()
        tensors = map(self._network.get_input, range(self._network.num_inputs))
        dynamic = [tensor.name for tensor in tensors if -1 in tuple(tensor.shape)]
        if dynamic or values:
            profile = self._builder.create_optimization_profile()
            for name in dynamic:
                profile.set_shape(name, shapes[name], shapes[name], shapes[name])
            for name, value in values.items():
                profile.set_shape_input(name, value, value, value)
            self._require(config.add_optimization_profile(profile) >= 0, "take the inputs' shapes")
        plan = self._builder.build_serialized_network(self._network, config)
        lacking = _NOT_CONFIGURED.search(" ".join(self._errors)) if plan is None else None
        if lacking:
            raise self._failure(f"build this model without precision={lacking[1].lower()}", [], Unsupported)
        self._require(plan, "build an engine")
        return self._require(self._runtime.deserialize_cuda_engine(plan), "load the engine that it built")

    def _config(self) -> Any:
        options = self._job["options"]
        flags = trt.BuilderFlag
        config = self._builder.create_builder_config()
        config.builder_optimization_level = int(options.get("opt", 3))
        if "workspace" in options:
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, int(options["workspace"]) << 20)
        config.clear_flag(flags.TF32)  # on by default, and it rounds float32 to 10 bits
        if self._precision != "fp32":
            config.set_flag(getattr(flags, self._precision.upper()))
        # A weakly typed network needs this flag for the model's own quantisation, and quantises nothing else.
        if not self._strongly_typed and self._quantising_layers():
            config.set_flag(flags.INT8)
        return config

    def _execute(self, device: cuda.Device, inputs: dict[str, Any], shapes: dict[str, Any]) -> dict[str, Any]:
        engine = self._engine
        allocator = _allocator(device)
        if self._context is None:
            self._context = self._require(engine.create_execution_context(), "make an execution context")
        context = self._context
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        outputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]
        for name in [name for name in names if name not in outputs]:
            self._require(context.set_input_shape(name, shapes[name]), f"take the shape of {name}")
            # It reads a shape input's values on the host.
            on_host = engine.is_shape_inference_io(name)
            address = inputs[name].ctypes.data if on_host else device.upload(inputs[name])
            self._require(context.set_tensor_address(name, address), f"take the address of {name}")
        host_buffers = {}
        for name in outputs:
            if engine.get_tensor_location(name) == trt.TensorLocation.HOST:
                host_buffers[name] = types.buffer_for(
                    engine.get_tensor_dtype(name), self._shape(context, name)
                )
                self._require(
                    context.set_tensor_address(name, host_buffers[name].ctypes.data), f"place {name}"
                )
            else:
                self._require(context.set_output_allocator(name, allocator), f"place {name}")
        started = context.execute_async_v3(device.stream)
        device.wait()
        if allocator.failure:
            raise allocator.failure
        self._require(started, "run the engine")
        results = {}
        for name in outputs:
            kind = engine.get_tensor_dtype(name)
            shape = allocator.shapes[name] if name in allocator.shapes else self._shape(context, name)
            buffer = host_buffers[name] if name in host_buffers else types.buffer_for(kind, shape)
            if name not in host_buffers and buffer.size:
                address, size = allocator.memory.get(name, (0, 0))
                self._require(size >= buffer.size, f"give all of the output {name}")
                device.download(address, buffer)
            results[name] = types.as_output(buffer, kind, shape)
        return results

    def _shape(self, context: Any, name: str) -> tuple[int, ...]:
        shape = tuple(context.get_tensor_shape(name))
        self._require(-1 not in shape, f"tell the shape of {name}")
        return shape

    def facts(self) -> dict[str, str]:
        return {"provider": "TensorRT", "precision": _PRECISIONS[self._precision], "cuda": cuda.version()}

    def close(self) -> None:
        # Each before the one that made it.
        self._release()
        self._engine = self._parser = self._network = None
        self._runtime = self._builder = None
