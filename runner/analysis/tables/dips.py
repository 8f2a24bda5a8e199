"""Sizes whose bandwidth lies well below their neighbours', which points at alignment."""

import pandas as pd

from runner.analysis import axes, wording
from runner.analysis.tables.table import Table

_NEIGHBOURS = 3
_DIP_BELOW = 0.9
# Sizes further apart than this, in all or along any dim, differ for reasons of their own.
_NEAR = 2.25


def find_dips(frame: pd.DataFrame) -> pd.DataFrame:
    """A dip is low against both sides, so a curve that climbs, or falls where L2 runs out, has none."""
    rated = frame.dropna(subset="gbps").sort_values("size")
    if rated.empty:
        return rated.assign(around=0.0)
    dims = rated["shape"].str.split("x", expand=True).astype(float).assign(size=rated["size"])
    alike = [rated[name] for name in ("device", "kernel", *axes.conditions(rated), *axes.tunables(rated))]
    curves = dims.assign(gbps=rated.gbps).groupby([*alike, dims.count(axis=1)], dropna=False)

    def side(direction: int) -> "pd.Series[float]":
        near = []
        for distance in range(1, _NEIGHBOURS + 1):
            other = curves.shift(direction * distance)
            ratios = other[dims.columns] / dims
            is_near = (ratios.min(axis=1) >= 1 / _NEAR) & (ratios.max(axis=1) <= _NEAR) & (ratios["size"] != 1)
            near.append(other.gbps.where(is_near))
        return pd.concat(near, axis=1).median(axis=1)

    around = pd.concat([side(1), side(-1)], axis=1).min(axis=1, skipna=False)
    # Even its fastest likely time must be slow, or the dip may be noise.
    at_best = rated.gbps * rated.time_ms / rated.time_low_ms
    return rated.assign(around=around)[at_best < _DIP_BELOW * around].sort_values(["device", "kernel", "size"])


def dips_table(frame: pd.DataFrame, most: int) -> Table:
    dips = find_dips(frame)
    named = ["kernel", *(["device"] if frame.device.nunique() > 1 else [])]
    if not dips.empty:
        named += [*axes.conditions(dips), *axes.tunables(dips)]
    cells = [
        [
            axes.label(named, tuple(dip[name] for name in named)),
            wording.value("shape", dip["shape"]),
            " x ".join(str(int(part) % 64) for part in dip["shape"].split("x")),
            wording.figure(dip["gbps"]),
            wording.figure(dip["around"]),
            f"{dip['gbps'] / dip['around'] - 1:.0%}",
        ]
        for dip in dips.head(most).to_dict("records")
    ]
    header = ["kernel", "size", "modulo 64", "GB/s", "neighbours", "dip"]
    return Table("Sizes whose bandwidth dips", header, cells, range(3, 6), len(dips) - len(cells))
