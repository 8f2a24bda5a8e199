defaults: [gemm]
about: gemm without the split, so on Hopper float32 is summed in float64 and rounded once
dtypes: [float32, float64]
let: {splits: false}
