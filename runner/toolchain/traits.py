"""What a launch must know of a kernel, and only its PTX says."""

import re
from dataclasses import dataclass

GRID_SYNC_HINT = "as a sync of the whole grid does, unless its launch has 'cooperative: true'"
_CLUSTER = re.compile(r"\.reqnctapercluster\s+([\d, ]+)")
_TEXTURE_1D = re.compile(r"\btex\.(?:\w+\.)?1d\.\w+\.\w+\.([sf]32)\b")
# Where the driver tells cooperative groups of their workspace.
_GRID_WORKSPACE = re.compile(r"%envreg[12]\b")


@dataclass(frozen=True)
class Traits:
    """`cluster` is from __cluster_dims__. A texture of one dim is fetched at an index, or sampled at a position."""

    cluster: tuple[int, ...] = ()
    fetches: bool = False
    samples: bool = False


def traits_of(ptx: str, kernel: str) -> Traits:
    """Of the whole module, for a host function, and for a kernel that reads no texture but through calls."""
    definition = re.search(rf"\.entry {re.escape(kernel)}\(.*?\n\}}\n", ptx, re.DOTALL)
    own = definition[0] if definition else ""
    cluster = _CLUSTER.search(own)
    coordinates = _TEXTURE_1D.findall(own) or _TEXTURE_1D.findall(ptx)
    return Traits(tuple(map(int, cluster[1].split(","))) if cluster else (), "s32" in coordinates, "f32" in coordinates)


def may_sync_grid(ptx: str) -> bool:
    return bool(_GRID_WORKSPACE.search(ptx))
