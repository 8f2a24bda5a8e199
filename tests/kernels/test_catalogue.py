"""Every built-in kernel, on both backends."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import runner
from runner.backends.cuda.instruments.source import compile_instruments
from runner.config.composer import Composer
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.spec.dtypes import DType
from runner.spec.hardware.architectures import limits_of
from runner.spec.hardware.device import Target
from runner.spec.units import format_shape
from runner.toolchain.nvcc import compile_build
from tests.support import H100, PLAIN_INITS, pairwise, plans

# tests/python/ has the first three, and test_fft.py those that take only powers of two.
ELSEWHERE = {"softmax_torch", "softmax_triton", "gemm_triton", "fft_radix2", "fft_stockham", "fft", "rfft"}
# test_gemm.py has these, which take only some sizes or only Hopper, and which gemm runs here where they apply.
ELSEWHERE |= {"gemm_thin", "gemm_wgmma", "gemm_few_rows", "gemm_split", "gemm_fp64", "gemm_cores"}
KERNELS = sorted(set(names_in(BUILT_IN_CONF, "kernel")) - ELSEWHERE)
LIBRARIES = {"cublas": "cuBLAS", "cufft": "cuFFT"}
EDGE_SIZES = [1, 2, 31, 33, 1023, 1025]
# A product of 1,025 cubed takes the emulator many seconds, so there each dim is long in turn.
CUBOIDS = [1, 2, 31, 33, "1023x33x31", "31x1023x33", "33x31x1023", "1025x1025x2", "2x1025x1025", "1025x2x1025"]
# By the number of dims; None is `any`.
LARGE_AND_ODD = {1: [1_000_003], 2: ["1201x777"], 3: ["261x387x133"], None: [100_003, "33x1025", "31x33x7"]}
# The emulator has 4 SMs, so these already take each grid round its loop several times.
LARGE_FOR_THE_EMULATOR = {**LARGE_AND_ODD, 1: [200_003], 2: ["601x277"]}
SMALL_AND_ODD = {1: 20_011, 2: "131x77", 3: "67x133x41", None: "35x18"}
FOR_EVERY_INIT = {**SMALL_AND_ODD, 1: 9_011, 2: "67x45", 3: "35x67x41"}
# Rows that are whole packs long take other paths than odd ones.
ALIGNED = {1: [8192], 2: ["128x192"], 3: ["132x260x36"], None: ["16x32"]}
LARGEST_DRAWN = {1: 70_000, 2: 300, 3: 150, None: 40}


@cache
def spec_of(name):
    return Composer().kernel(name).spec


def rank_of(name):
    dims = spec_of(name).dims
    return dims and len(dims)


def assert_all_pass(rows, backend):
    assert rows
    for row in rows:
        library = LIBRARIES.get(row.kernel.rpartition("_")[2])
        if library and backend == "emulator":
            assert row.status == "skipped" and library in row.message
        else:
            assert row.status == "ok", (row.command, row.message)
            assert (row.time_ms is None) == (backend == "emulator")


def family_of(name):
    return (
        [other for other in KERNELS if spec_of(other).family == spec_of(name).family]
        if spec_of(name).family
        else [name]
    )


# One kernel stands for each family.
FAMILIES = [
    *("copy", "doublify", "flops", "add_scalar", "sum", "map_sum", "transpose", "gemm"),
    *("fft_cufft", "rfft_cufft", "histogram", "histogram5_popc", "sort_8", "sort_8_pairs", "softmax"),
]


def test_the_families_cover_the_catalogue():
    assert sorted(name for family in FAMILIES for name in family_of(family)) == KERNELS


@pytest.mark.parametrize("name", sorted(names_in(BUILT_IN_CONF, "kernel")))
def test_each_admits_its_own_default_sizes(name):
    default = spec_of(name).default
    assert plans(f"kernel={name}") and plans(f"kernel={name}", f"size={format_shape(default.emulator_size)}")


@pytest.mark.parametrize("name", KERNELS)
def test_each_pair_of_dtype_size_and_block(anywhere, name):
    dtypes, rank = spec_of(name).dtypes, rank_of(name)
    edges = CUBOIDS if rank == 3 and anywhere.backend == "emulator" else EDGE_SIZES
    large = LARGE_FOR_THE_EMULATOR if anywhere.backend == "emulator" else LARGE_AND_ODD
    sizes = [*edges, *large[rank], *ALIGNED[rank]]
    blocks = [256, 512, 1024] if "block" in Composer().kernel(name).takes else [None]
    wanted = pairwise(size=sizes, dtype=[dtype.value for dtype in dtypes], block=blocks)
    rows = anywhere.each(wanted, kernel=name)
    assert_all_pass(rows, anywhere.backend)
    assert Counter((row.dtype, row.block) for row in rows) == Counter((row["dtype"], row["block"]) for row in wanted)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_init(anywhere, family):
    size = (FOR_EVERY_INIT if anywhere.backend == "emulator" else SMALL_AND_ODD)[rank_of(family)]
    keys = {"dtype": spec_of(family).dtypes, "size": size, "init": PLAIN_INITS}
    rows = anywhere.sweep(kernel=family_of(family), stream=True, **keys)
    rows = [row for row in rows if row.dtype in spec_of(row.kernel).dtypes]
    # An atol that suits values near 1 would pass zeros for tiny ones.
    assert_all_pass([row for row in rows if (row.init, row.status) != ("tiny", "unverified")], anywhere.backend)


@pytest.mark.parametrize("family", FAMILIES)
def test_drawn_sizes(anywhere, family):
    rank = rank_of(family)
    extents = st.lists(st.integers(1, LARGEST_DRAWN[rank]), min_size=rank or 1, max_size=rank or 3).map(tuple)

    # Many sizes to an example, since each example starts a worker.
    @settings(max_examples=2, phases=[Phase.generate])
    @given(st.lists(extents, min_size=8, max_size=8, unique=True), st.integers(0, 2**32))
    def check(sizes, seed):
        assert_all_pass(anywhere.sweep(kernel=family_of(family), size=sizes, seed=seed), anywhere.backend)

    check()


@pytest.mark.parametrize("family", [family for family in FAMILIES if "cufft" not in family])
def test_our_kernels_pass_the_sanitizers(anywhere, family):
    ours = [name for name in family_of(family) if not spec_of(name).baseline]
    sizes = [SMALL_AND_ODD[rank_of(family)], *(ALIGNED[3] if family == "gemm" else [])]
    rows = anywhere.sweep(kernel=ours, size=sizes, sanitize=True)
    assert_all_pass(rows, anywhere.backend)


def test_the_sanitizers_follow_an_mbarrier_for_each_of_32_warps(anywhere):
    rows = anywhere.sweep(kernel="sort_8_pairs", size=50_021, block=1024, sanitize=True)
    assert_all_pass(rows, anywhere.backend)


@pytest.mark.parametrize("name", ["add_scalar", "sum", "sum_shuffle", "map_sum", "histogram", "histogram_popc"])
def test_any_grid_covers_the_size(anywhere, name):
    rows = anywhere.sweep(kernel=name, size=50_021, grid=[1, 3, 132])
    assert_all_pass(rows, anywhere.backend)
    assert [row.steps[-1]["grid"] for row in rows] == ["1", "3", "132"]


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
@pytest.mark.parametrize("name", KERNELS)
def test_each_compiles_cleanly_and_passes_as_turing_and_as_hopper(project, name, arch):
    printed = project.cli(f"kernel={name}", f"arch={arch}", f"size={SMALL_AND_ODD[rank_of(name)]}", "backend=emulator")
    [row] = runner.load().replace({np.nan: None}).itertuples()
    assert_all_pass([row], "emulator")
    assert row.arch == arch and "warning" not in printed.err and not row.warnings


@pytest.mark.parametrize("cc", [75, 80, 86, 90, 100, 120])
@pytest.mark.parametrize(
    "words", ["kernel=gemm", "kernel=gemm dtype=float16", "kernel=softmax dtype=float16", "kernel=sort_8_pairs"]
)
def test_those_that_fill_their_registers_do_not_spill(words, cc):
    [plan] = plans(*words.split(), device=(device := replace(H100, **limits_of(cc))))
    assert {usage.spilled_bytes for usage in compile_build(plan.build, device.target).cubin.usage.values()} == {0}


@pytest.mark.parametrize("cc", [75, 90])
def test_the_runners_own_kernels_compile(cc):
    assert b"compare_bytes" in compile_instruments(Target(cc)).read_bytes()


@pytest.mark.parametrize("dtype", [other for other in DType if not other.is_integer])
def test_the_comparer_compiles_for_each_float_type(dtype):
    assert b"compare_with_wide" in compile_instruments(Target(75), dtype).read_bytes()


def test_softmax_of_rows_that_outgrow_a_block_or_the_gpu(anywhere):
    sizes = ["9x8200", "5x20011", "2x200003" if anywhere.backend == "emulator" else "2x5000003"]
    rows = anywhere.sweep(kernel="softmax", size=sizes, dtype=["f32", "bf16"], init=["normal", "large"])
    assert_all_pass(rows, anywhere.backend)


def test_sort_8_at_awkward_sizes_with_every_init(anywhere):
    rows = anywhere.sweep(kernel="sort_8", size=[1, 255, 8193, 1000003], init=PLAIN_INITS)
    assert [row.status for row in rows] == ["ok"] * 4 * len(PLAIN_INITS)


def test_pairs_in_long_segments_with_every_init(anywhere):
    size = 330_003 if anywhere.backend == "emulator" else 11_000_003
    rows = anywhere.sweep(kernel="sort_8_pairs", size=size, init=PLAIN_INITS)
    assert_all_pass(rows, anywhere.backend)
    assert rows[0].steps[-1]["shared_bytes"] > 2**17
