"""PTX's special registers, in C."""

_AXES = "xyz"
_LANE = "emu_special(THREAD_RANK) % 32"


def _along(axis: int) -> dict[str, str]:
    tid, ntid, ctaid, nctaid, width = (
        f"emu_special({name} + {axis})" for name in ("TID", "NTID", "CTAID", "NCTAID", "CLUSTER_NCTAID")
    )
    in_clusters = {"clusterid": f"{ctaid} / {width}", "nclusterid": f"{nctaid} / {width}"}
    in_a_cluster = {"cluster_ctaid": f"{ctaid} % {width}", "cluster_nctaid": width}
    named = {"tid": tid, "ntid": ntid, "ctaid": ctaid, "nctaid": nctaid} | in_clusters | in_a_cluster
    return {f"%{name}.{_AXES[axis]}": value for name, value in named.items()}


_CLUSTER_SIZE = " * ".join(_along(axis)[f"%cluster_nctaid.{letter}"] for axis, letter in enumerate(_AXES))
_SPECIALS = {
    **_along(0),
    **_along(1),
    **_along(2),
    "WARP_SZ": "32",
    "%laneid": _LANE,
    "%warpid": "emu_special(THREAD_RANK) / 32",
    "%nwarpid": "64",
    "%smid": "emu_special(SM_ID)",
    "%nsmid": "emu_special(SM_COUNT)",
    "%lanemask_eq": f"1u << {_LANE}",
    "%lanemask_lt": f"(1u << {_LANE}) - 1",
    "%lanemask_le": f"(2u << {_LANE}) - 1",
    "%lanemask_gt": f"~1u << {_LANE}",
    "%lanemask_ge": f"~0u << {_LANE}",
    "%cluster_ctarank": "emu_special(CLUSTER_RANK)",
    "%cluster_nctarank": _CLUSTER_SIZE,
    "%is_explicit_cluster": f"{_CLUSTER_SIZE} > 1",
    "%dynamic_smem_size": "emu_special(DYNAMIC_SHARED_BYTES)",
    # Where the driver tells cooperative groups of their workspace.
    "%envreg1": "emu_special(GRID_WORKSPACE) >> 32",
    "%envreg2": "emu_special(GRID_WORKSPACE)",
    **dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], "emu_special(CLOCK)"),
    **dict.fromkeys(["%clock_hi", "%globaltimer_hi"], "emu_special(CLOCK) >> 32"),
}


def special_register(name: str) -> str | None:
    return _SPECIALS.get(name)
