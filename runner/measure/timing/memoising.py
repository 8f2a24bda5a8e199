"""Tells a kernel that caches its results from noise, and from one whose time depends on its inputs' values."""

import statistics
from collections.abc import Callable

from runner.measure.verify.findings import Memoised

_SHARE, _MARGIN_MS = 0.1, 0.0015
_ROUNDS = 12
# Some values draw more power than others, and the clock takes a moment to recover from them.
_REST_S = 0.05
# The median of this many outvotes one disturbed pass.
_ENOUGH_SEEN = 3


def is_slower(ms: float, than_ms: float) -> bool:
    return ms > (1 + _SHARE) * than_ms + _MARGIN_MS


def confirm(steady_ms: float, time_afresh: Callable[[bool, float], float]) -> Memoised | None:
    """`time_afresh(seen, rest_s)` times the first draw in a new load, which has run on that draw or only on the other.

    Both times are of the same values, and a single quick pass on unseen ones clears the kernel.
    """
    seen: list[float] = []
    unseen: list[float] = []
    for _ in range(_ROUNDS):
        unseen.append(time_afresh(False, _REST_S if unseen else 0))
        if not is_slower(min(unseen), steady_ms):
            return None
        seen.append(time_afresh(True, _REST_S))
        if len(seen) >= _ENOUGH_SEEN and not is_slower(min(unseen), statistics.median(seen)):
            return None
    return Memoised(statistics.median(seen), statistics.median(unseen))
