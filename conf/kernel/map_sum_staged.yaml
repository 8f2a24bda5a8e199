defaults: [family: map_sum]
about: The flops kernel into a scratch buffer, then the passes of sum_unrolled
source: [flops/flops.cu, sum/sum_unrolled.cu]
let:
  share: 2 * block
  blocks: ceil_div(n, share)
  rounds: ceil(log2(blocks) / log2(share))
  depth: (rounds + 1) * log2(share) + 4
require:
  block == next_pow2(block) and block >= 64: the tree halves the block
buffers:
  mapped: {role: scratch, shape: [n]}
  partials: {role: scratch, shape: [blocks]}
  spare: {role: scratch, shape: [ceil_div(blocks, share)]}
steps:
  - launch: flops<dtype, 2>
    grid: ceil_div(n * itemsize, 16 * block * 2)
    args: [a, mapped, 2, n]
  - launch: sum_unrolled<dtype, dtype, block>
    grid: blocks
    args: [mapped, partials, n]
  - repeat: rounds
    swap: [partials, spare]
    steps:
      - launch: sum_unrolled<dtype, dtype, block>
        grid: ceil_div(blocks, share ** (i + 1))
        args: [partials, spare, ceil_div(blocks, share**i)]
  - copy: [partials, total]
