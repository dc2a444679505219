# One runtime release on a CPU, for linux/amd64 or linux/arm64: the base image decides which.
#
# The context's root/ holds the release's wheels, installed in opt/onnx-matrix/site for the base's Python
# and architecture, and bytecode for the base's standard library. Nothing is run, so building for another
# architecture needs no emulator and no network.
#
# onnx-matrix applies each recipe by committing a container, so only ENV, USER, ENTRYPOINT and CMD may
# follow the COPY, each on one line. Podman reads one variable from each ENV.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY root/ /
ENV PYTHONPATH=/opt/onnx-matrix/site
ENV ORT_DISABLE_TELEMETRY=1

USER 65534:65534
ENTRYPOINT []
CMD ["python3"]
