"""A plot's content, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    # kernel, vendor, limit, dots, or roof: a limit whose label stands on its line
    kind: str = "kernel"


@dataclass(frozen=True)
class Lines:
    """With `x_names`, x counts through them; otherwise it is logarithmic."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_y: bool = False
    x_names: Sequence[str] = ()
    x_is_size: bool = False


@dataclass(frozen=True)
class Bars:
    """Each of `parts` has a value for each name. They stand side by side, or end to end if `stacked`."""

    title: str
    unit: str
    names: Sequence[str]
    parts: dict[str, Sequence[float]]
    stacked: bool = False
    vendors: frozenset[str] = frozenset()
    # Lines across the bars: the peak, or the vendor's time.
    marks: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class HeatMap:
    title: str
    x_label: str
    y_label: str
    x_names: Sequence[str]
    y_names: Sequence[str]
    ms: Sequence[Sequence[float]]
    marks: dict[str, float]


Chart = Lines | Bars | HeatMap
