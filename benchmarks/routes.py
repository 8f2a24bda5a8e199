"""A kernel reads the same however it is reached: by a launch, by a call with or without a stream, or pinned in L2.

python -m benchmarks.routes
"""

import sys

from benchmarks.harness import OWN_KERNELS, Bars, run

ROUTES = ("launch", "with_stream", "without_stream", "pinned")


def main() -> int:
    bars = Bars()
    sweep = ("-m", OWN_KERNELS, "kernel=routes", "size=1K,1M", "stream=false,true", "timing.samples=200")
    rows = run(*sweep, f"params.route={','.join(ROUTES)}").rows
    us = 1e3 * rows.pivot_table(index=["size", "stream"], columns="param_route", values="time_ms")
    print(us.round(2).to_string())
    for route in ROUTES[1:]:
        bars.at_most(f"{route} against launch, with a cold L2", (us[route] - us.launch).abs().max(), 1, " us")
    return bars.exit_code


if __name__ == "__main__":
    sys.exit(main())
