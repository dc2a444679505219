# One TensorRT release, alone or as ONNX Runtime's provider. The context is that of images/cpu.
#
# TensorRT's bindings and libraries and the CUDA runtime are among the wheels, and the engine mounts the
# driver. To run one of NVIDIA's own images as it is, name it as a build instead.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY root/ /
ENV PYTHONPATH=/opt/onnx-matrix/site
ENV ORT_DISABLE_TELEMETRY=1

# Asks NVIDIA's container toolkit for libcuda and for the management library.
ENV NVIDIA_VISIBLE_DEVICES=all
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# The builder opens its resource libraries by name, so the wheel's folder comes before any in the base.
ENV LD_LIBRARY_PATH=/opt/onnx-matrix/site/tensorrt_libs:${LD_LIBRARY_PATH:-/usr/lib}

USER 65534:65534
ENTRYPOINT []
CMD ["python3"]
