defaults: [family: sum]
about: The tree with two loads a thread and its last warp unrolled
source: sum/sum_unrolled.cu
let:
  share: 2 * block
  blocks: ceil_div(n, share)
  rounds: ceil(log2(blocks) / log2(share))
  depth: (rounds + 1) * log2(share)
require:
  block == next_pow2(block) and block >= 64: the tree halves the block
buffers:
  partials: {role: scratch, shape: [blocks], dtype: acc}
  spare: {role: scratch, shape: [ceil_div(blocks, share)], dtype: acc}
steps:
  - launch: sum_unrolled<dtype, acc, block>
    grid: blocks
    args: [x, partials, n]
  - repeat: rounds
    swap: [partials, spare]
    steps:
      - launch: sum_unrolled<acc, acc, block>
        grid: ceil_div(blocks, share ** (i + 1))
        args: [partials, spare, ceil_div(blocks, share**i)]
  - copy: [partials, total]
