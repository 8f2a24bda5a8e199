about: doublify, flops and add_scalar against copy, in each dtype
stream: true
sweep:
  - {kernel: [copy, copy_driver, doublify, flops], dtype: [float32, float64]}
  - {kernel: [copy, copy_driver, add_scalar], dtype: int32}
  - {kernel: add_scalar, grid: 132, block: 1024}
