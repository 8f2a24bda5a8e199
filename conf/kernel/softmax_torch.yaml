defaults: [family: softmax]
about: PyTorch's own
baseline: true
steps:
  - python: softmax/softmax_torch.py:softmax
