defaults: [family: softmax]
about: Each row stays in the registers of a few warps or blocks, between its one read and its one write
source: softmax/softmax.cu
default: {block: 256}
params: {loads: 4}
let:
  aligned: cols * itemsize % 16 == 0
  packs: ceil_div(cols * itemsize, 16) + (0 if aligned else 1)
  # At least a line of 128 bytes goes to neighbouring lanes.
  wanted: next_pow2(max(ceil_div(packs, loads), min(packs, 8)))
  threads: max(block, wanted)
  lanes: wanted if threads % wanted == 0 else threads
  # A longer row is cut into shares for blocks of 512, of which an SM holds two.
  in_teams: wanted > 512
  shares: ceil_div(packs, 512 * loads)
  stretches: ceil_div(shares, 2 * sm_count)
  members: ceil_div(shares, stretches)
require:
  cols < 2**30: a row is counted in 32 bits
  block % 32 == 0: the block must be whole warps
buffers:
  posts: {role: scratch, shape: [rows * members if in_teams else 1], dtype: uint64}
steps:
  - when: not in_teams
    launch: softmax<dtype, min(loads, ceil_div(packs, lanes)), lanes, aligned>
    grid: ceil_div(rows * lanes, threads)
    block: threads
    args: [x, y, rows, cols]
  - {when: in_teams, zero: posts}
  - when: in_teams
    launch: softmax_in_teams<dtype, loads, 512, aligned>
    grid: min(rows, 2 * sm_count // members) * members
    block: 512
    cooperative: true
    args: [x, y, posts, rows, cols, members, stretches]
