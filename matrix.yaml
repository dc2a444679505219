# Real ONNX Runtime faults, each listed under `expect`: the grid shows them, and the run still exits 0.
cases:
  - cases/fp16-conv-bias
  - cases/pad-avgpool
  - cases/reshape-allowzero
  - cases/second-run-layernorm
  - cases/transpose-cast-matmul

runtimes:
  - name: onnxruntime
    versions: [1.14.1, 1.15.0, 1.18.1, 1.19.0, 1.20.1, 1.21.0, 1.32.0]
    platforms: [linux/x86_64]
    opt: [all, disable]
  - name: onnxruntime
    versions: [1.14.1, 1.15.0, 1.18.1, 1.21.0]
    platforms: [linux/arm64]
  - name: onnxruntime
    versions: [1.21.0, 1.32.0]
    platforms: [linux/cuda]
    optional: true
  - name: tensorrt
    versions: [8.6, 10.8, 10.9]
    platforms: [linux/cuda]
    optional: true

expect:
  - case: fp16-conv-bias
    cells: ort@1.15.0..1.18.1/linux/arm64
    status: mismatch
    why: a float16 Conv loses its bias (onnxruntime issue 18992)
  - case: pad-avgpool
    cells: ort@1.19.0..1.20.1/opt=all
    status: mismatch
    why: Pad is fused into AveragePool wrongly (onnxruntime issue 22177)
  - case: reshape-allowzero
    cells: ort@1.21.0..1.26.0/opt=all
    status: mismatch
    why: fusing two Reshapes drops allowzero (onnxruntime issue 28348)
  - case: second-run-layernorm
    cells: ort@1.14.1..1.18.1
    status: mismatch
    why: a float16 LayerNormalization is wrong from a session's second run on (onnxruntime issue 27768)
  - case: transpose-cast-matmul
    cells: ort@1.19.0..1.32.0/x86_64/opt=all
    status: crash
    why: fusing Transpose into MatMul across a Cast segfaults (onnxruntime issue 28392)
