# Every key, with its default; docs/running.md explains them. null leaves the choice to the kernel's `default`.
defaults:
  - _self_
  - kernel: sort_8
  - experiment: null

size: null
dtype: null
block: null
grid: null
cache: null
stream: false
params: {}
init: null
seed: 0
verify: true
backend: auto
device: 0
timing:
  l2: cold
  samples: auto
  budget: auto
  batch: 1
timeout: 60
output: outputs
tag: null
resume: false
fail_fast: false
sanitize: false
profile: false
keep: false
points_per_task: 100
