about: Softmax in PyTorch, Triton and CUDA, from short rows to long ones
stream: true
sweep:
  kernel: [softmax_torch, softmax_triton, softmax]
  dtype: [float32, float16, bfloat16]
  size: [16Kx1K, 2Kx8K, 128x128K]
