# Every CPU runtime side by side:  onnx-matrix run examples/cpu-runtimes.yaml
cases:
  - ../cases/pad-avgpool
  - ../cases/pad-axes
  - ../cases/prelu-slope-last-axis

runtimes:
  - name: onnxruntime
    versions: [1.32.0]
  - name: openvino
    versions: [2026.4.1, 2026.5.0]
  - name: tvm
    versions: [0.26.0, 0.27.0]
  - name: reference
    versions: [1.24.0]

expect:
  - case: prelu-slope-last-axis
    cells: openvino@2026.4.1
    status: mismatch
    why: PRelu's slope is applied along the wrong axis
  - case: pad-axes
    cells: tvm@0.26.0
    status: mismatch
    why: Pad ignores its axes input
