about: A union, a zip and a range
kernel: smooth
stream: on
timing.l2: warm
sweep:
  - {size: [4x8, 3x1], zip: {block: [32, 64], params.rounds: [2, 2]}}
  - {kernel: sum, size: "range(1K,3K,1K)", dtype: int32}
