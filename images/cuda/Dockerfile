# One runtime release on an NVIDIA GPU. The context is that of images/cpu.
#
# CUDA and cuDNN are among the wheels, at the versions that the release needs, and the engine mounts the
# driver. A base with a CUDA of its own would only offer the loader a second, different copy.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY root/ /
ENV PYTHONPATH=/opt/onnx-matrix/site
ENV ORT_DISABLE_TELEMETRY=1

# Asks NVIDIA's container toolkit for libcuda and for the management library.
ENV NVIDIA_VISIBLE_DEVICES=all
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 65534:65534
ENTRYPOINT []
CMD ["python3"]
