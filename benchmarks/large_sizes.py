"""Kernels at 3G elements, past what a signed 32-bit index reaches. It needs about 100 GB of host memory.

python -m benchmarks.large_sizes
"""

from benchmarks.harness import run


def main() -> None:
    for keys in (("kernel=sum", "dtype=int32"), ("kernel=doublify",), ("kernel=sort_8",)):
        done = run(*keys, "size=3G", "timing.samples=5")
        row = done.rows.iloc[0]
        print(f"{row.status}  {row.kernel} {row['dtype']}: {row.time_ms:.2f} ms, {row.gbps:,.0f} GB/s", flush=True)


if __name__ == "__main__":
    main()
