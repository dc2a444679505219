"""The TensorRT part of a standalone repro script. It builds and runs as the worker's adapter does."""

from onnx_matrix.cell import Cell

_SCRIPT = """\
def open_model(model_path):
    import numpy as np
    from cuda.bindings import runtime as cudart

    try:
        import tensorrt as trt
    except ModuleNotFoundError:
        import tensorrt_bindings as trt

    def check(result):
        if int(result[0]):
            raise RuntimeError(result[0])
        return result[-1]

    def need(result, what):
        if result is None or result is False:
            raise RuntimeError(f"TensorRT could not {{what}}; see its log above")
        return result

    print("tensorrt", trt.__version__)
    logger = trt.Logger(trt.Logger.WARNING)
    trt.init_libnvinfer_plugins(logger, "")
    builder = trt.Builder(logger)

    def parse(flags):
        network = builder.create_network(flags)
        parser = trt.OnnxParser(network, logger)
        return network, parser, parser.parse_from_file(str(model_path))

    kinds = trt.NetworkDefinitionCreationFlag
    weakly_typed = hasattr(kinds, "EXPLICIT_BATCH")
    network, parser, parsed = parse(1 << int(kinds.EXPLICIT_BATCH) if weakly_typed else 0)
    quantised = set()
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.type in (trt.LayerType.QUANTIZE, trt.LayerType.DEQUANTIZE):
            quantised |= {{layer.get_input(0).dtype.name, layer.get_output(0).dtype.name}}
    complaints = " ".join(parser.get_error(i).desc() for i in range(parser.num_errors))
    needs_strong_types = quantised & {{"FP8", "FP4", "INT4"}} or "strongly" in complaints.lower()
    if weakly_typed and needs_strong_types and hasattr(kinds, "STRONGLY_TYPED"):
        weakly_typed = False
        network, parser, parsed = parse(1 << int(kinds.STRONGLY_TYPED))
    need(parsed, "parse the model")

    runtime = trt.Runtime(logger)
    tensors = list(map(network.get_input, range(network.num_inputs)))
    engines = {{}}

    def build(inputs):
        config = builder.create_builder_config()
{settings}
        if weakly_typed and quantised:
            config.set_flag(trt.BuilderFlag.INT8)
        profile = builder.create_optimization_profile()
        for tensor in tensors:
            array = inputs[tensor.name]
            if tensor.is_shape_tensor:
                profile.set_shape_input(tensor.name, *[array.ravel().tolist()] * 3)
            if -1 in tuple(tensor.shape):
                profile.set_shape(tensor.name, *[array.shape] * 3)
        config.add_optimization_profile(profile)
        plan = need(builder.build_serialized_network(network, config), "build an engine")
        return need(runtime.deserialize_cuda_engine(plan), "load the engine")

    def run(feeds):
        inputs, sizes = {{}}, ()
        for tensor in tensors:
            array = feeds[tensor.name if tensor.name in feeds else tensor.name[2:]]
            inputs[tensor.name] = array = np.array(array, trt.nptype(tensor.dtype), order="C")
            sizes += (array.tobytes() if tensor.is_shape_tensor else array.shape,)
        if sizes not in engines:
            engine = build(inputs)
            engines[sizes] = engine, need(engine.create_execution_context(), "make a context")
        engine, context = engines[sizes]

        held, addresses, shapes, outputs = [], {{}}, {{}}, {{}}

        def allocate(size):
            held.append(check(cudart.cudaMalloc(max(size, 1))))
            return int(held[-1])

        class Allocator(trt.IOutputAllocator):
            def reallocate_output(self, name, memory, size, alignment):
                addresses[name] = allocate(size)
                return addresses[name]

            def notify_shape(self, name, shape):
                shapes[name] = tuple(shape)

        allocator = Allocator()
        up = cudart.cudaMemcpyKind.cudaMemcpyHostToDevice
        down = cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost
        stream = check(cudart.cudaStreamCreate())
        try:
            for name, array in inputs.items():
                need(context.set_input_shape(name, array.shape), f"take the shape of {{name}}")
                address = array.ctypes.data
                if not engine.is_shape_inference_io(name):
                    address = allocate(array.nbytes)
                    check(cudart.cudaMemcpy(address, array.ctypes.data, array.nbytes, up))
                context.set_tensor_address(name, address)
            names = set(map(engine.get_tensor_name, range(engine.num_io_tensors))) - set(inputs)

            def empty(name):
                shape = shapes.get(name, tuple(context.get_tensor_shape(name)))
                return np.zeros(shape, trt.nptype(engine.get_tensor_dtype(name)))

            for name in names:
                if engine.get_tensor_location(name) == trt.TensorLocation.HOST:
                    outputs[name] = empty(name)
                    context.set_tensor_address(name, outputs[name].ctypes.data)
                else:
                    context.set_output_allocator(name, allocator)
            need(context.execute_async_v3(int(stream)), "run the engine")
            check(cudart.cudaStreamSynchronize(stream))
            for name in names - set(outputs):
                outputs[name] = out = empty(name)
                if out.size:
                    check(cudart.cudaMemcpy(out.ctypes.data, addresses[name], out.nbytes, down))
        finally:
            for address in held:
                cudart.cudaFree(address)
            cudart.cudaStreamDestroy(stream)
        if not hasattr(trt.DataType, "INT64"):  # 8.6 gives int32 where the model says int64
            import onnx

            for entry in onnx.load(model_path, load_external_data=False).graph.output:
                if entry.type.tensor_type.elem_type == onnx.TensorProto.INT64:
                    outputs[entry.name] = outputs[entry.name].astype(np.int64)
        return outputs

    return run
"""


def script(cell: Cell) -> str:
    precision = cell.option("precision") or "fp32"
    settings = [f"config.builder_optimization_level = {cell.option('opt') or 3}"]
    if precision != "tf32":
        settings.append("config.clear_flag(trt.BuilderFlag.TF32)")
    if precision != "fp32":
        settings.append(f"config.set_flag(trt.BuilderFlag.{precision.upper()})")
    if workspace := cell.option("workspace"):
        settings.append(f"config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, {workspace} << 20)")
    return _SCRIPT.format(settings="\n".join(f"        {line}" for line in settings))
