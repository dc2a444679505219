# One runtime release on a CPU, for linux/amd64 or linux/arm64: the base image decides which.
#
# The context holds site/, the release's wheels installed for the base's Python and architecture, and
# bytecode/, the base's standard library compiled. Nothing is run, so building for another architecture
# needs no emulator and no network.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

COPY bytecode/ /
COPY site/ /opt/onnx-matrix/site/
ENV PYTHONPATH=/opt/onnx-matrix/site ORT_DISABLE_TELEMETRY=1

USER 65534:65534
ENTRYPOINT []
CMD ["python3"]
