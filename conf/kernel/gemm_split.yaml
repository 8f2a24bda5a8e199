defaults: [family: gemm]
about: float32 as three float16 products by wgmma, unless the values need more digits
source: gemm/hopper/gemm_split.cuh
dtypes: [float32]
computes_in: float16
let:
  packed: k % 4 == 0 and n % 4 == 0
  parts: min(next_pow2(ceil_div(k, 512)), 8)
  # The planes' rows are whole lines of 128 bytes.
  k_pitch: ceil_div(k, 64) * 64
  n_pitch: ceil_div(n, 64) * 64
  pairs: ceil_div(m, 256) * ceil_div(n, 128)
require:
  cc == 90: wgmma is Hopper's
  max(m, n, k) < 2**31: the dimensions are ints
buffers:
  a_planes: {role: scratch, shape: [2, m, k_pitch], dtype: float16}
  b_planes: {role: scratch, shape: [2, k, n_pitch], dtype: float16}
  # The lines' exponents, then their scores.
  a_lines: {role: scratch, shape: [2, m + 32], dtype: int32}
  b_lines: {role: scratch, shape: [2, n + 32], dtype: int32}
  is_done: {role: scratch, shape: [1], dtype: int32}
steps:
  - launch: split<packed>
    block: 512
    grid: parts * (ceil_div(m, 32) + ceil_div(n, 32))
    cluster: parts
    args:
      - a
      - b
      - &of_a {values: a_planes, exponents: a_lines, scores: a_lines + m + 32}
      - &of_b {values: b_planes, exponents: b_lines, scores: b_lines + n + 32}
      - m
      - n
      - k
      - ceil_div(k, 128 * parts) * 128
  - launch: gemm_split<128>
    block: 288
    grid: 2 * ceil_div(pairs, ceil_div(pairs, sm_count // 2))
    cluster: 2
    shared: 192K
    args:
      - {tensor_map: a_planes, shape: [2, m, k], strides: [m * k_pitch, k_pitch, 1], box: [2, 128, 64], swizzle: 128}
      - {tensor_map: b_planes, shape: [2, k, n], strides: [k * n_pitch, n_pitch, 1], box: [2, 64, 64], swizzle: 128}
      - *of_a
      - *of_b
      - c
      - m
      - n
      - k
      - is_done
  # After a split that sufficed, these end at once.
  - first_of:
      - {use: gemm_fp64, when: fast_fp64, params: {stands_by: true}}
      - {use: gemm_cores, params: {stands_by: true}}
