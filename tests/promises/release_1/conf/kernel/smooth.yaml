defaults: [family: smooth]
about: Uses each kind of step, buffer and function
source: [smooth.cu]
include: [headers]
flags: ["-DROUNDS={rounds}"]
params: {rounds: 2, gain: 0.5, extra: off}
let: {half: size // 2}
defines: {GAIN: gain}
require:
  cols > 1: a row needs neighbours
buffers:
  u: {role: inout, shape: [rows, cols], init: {uniform: [-1, 1]}}
  weights: {role: in, shape: 2, dtype: float32, init: smooth.py:weights, symbol: weights}
  spare: {role: scratch}
  head: {role: out, shape: [half]}
  positive: {role: out, shape: [1], dtype: int32, tolerance: exact}
setup:
  - {call: set_step, args: [1]}
steps:
  - {zero: positive, timed: false}
  - {name: count, call: count<dtype>, args: [u, positive, size]}
  - repeat: rounds + extra
    swap: [u, spare]
    steps:
      - launch: smooth<dtype>
        grid: ceil_div(size, block)
        grid_stride: true
        shared: 0
        args: [u, spare, size]
  - {copy: [u, head], when: half > 0}
teardown:
  - {call: set_step, args: [0]}
