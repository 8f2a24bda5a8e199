"""gemm's choice of unit and tile, and each of its paths but the split."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gemm_errors import DRAWS, factors, product
from tests.support import assert_ok, plans

# Each size has rows of whole packs, and its twin does not.
CASES = {
    "smallest": (["68x132x44", "67x133x41"], True, "32, 32", 1),
    "narrow": (["500x508x164", "501x507x163"], True, "64, 32", 1),
    "half": (["1000x1000x100", "1001x999x99"], True, "64, 64", 1),
    "whole": (["260x132x132", "259x131x131"], False, "128, 128", 1),
    "split": (["68x36x1300", "67x35x1301"], True, "32, 32", 5),
}


@pytest.mark.parametrize("case", CASES)
def test_the_tile_and_the_split_fill_an_h100(case):
    sizes, shrink, tile, spans = CASES[case]
    for plan in plans("-m", "kernel=gemm", "dtype=f64", f"size={','.join(sizes)}", f"params.shrink={shrink}"):
        assert plan.steps[0].entry.startswith(f"gemm_tensor<double, double, {tile},")
        assert (*plan.steps[0].grid, 1)[1] == spans
        assert len(plan.steps) == 1 + (spans > 1)


def test_a_large_product_takes_whole_tiles_in_slices_that_fit():
    for stages, depth in [(3, 32), (4, 16)]:
        [plan] = plans("kernel=gemm", "dtype=f64", "size=4096", f"params.stages={stages}")
        assert plan.steps[0].entry.startswith(f"gemm_tensor<double, double, 128, 128, {depth},")


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_each_tile_on_either_unit(on_gpu, case):
    sizes, shrink, *_ = CASES[case]
    keys = {"kernel": "gemm", "dtype": ["f32", "f64"], "size": sizes, "init": "normal"}
    rows = on_gpu.sweep(params={"shrink": shrink}, sanitize=True, **keys)
    rows += on_gpu.sweep(params={"tensor_cores": False}, **keys)
    assert [(row.status, row.message) for row in rows if row.status != "ok"] == []
    assert len(rows) == 8


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_lopsided_tiles_and_the_shortest_pipeline(on_gpu, dtype):
    params = {"tile_m": [32, 256], "tile_n": [32, 64], "tile_k": [8, 16], "stages": 2, "shrink": False}
    rows = on_gpu.sweep(kernel="gemm", dtype=dtype, size=["300x140x52", "301x139x51"], params=params)
    assert [row.status for row in rows] == ["ok"] * 16


@pytest.mark.parametrize(
    ("words", "kernels"),
    [
        ("size=4096", ["split", "gemm_split", "gemm_tensor"]),
        ("size=4096 kernel=gemm_rounds_once", ["gemm_tensor"]),
        ("size=4096 params.stages=4", ["gemm_tensor"]),
        ("size=4096 params.tensor_cores=false", ["gemm_cores"]),
        ("size=4096x4096x256", ["gemm_tensor"]),
        ("size=8192x64x1024", ["gemm_tensor"]),
        ("size=3000 dtype=f64", ["gemm_tensor", "crumbs"]),
        ("size=4096 dtype=bf16", ["gemm_wgmma"]),
        ("size=16x4096x4096 dtype=bf16", ["gemm_thin"]),
        ("size=256x4096x14336 dtype=f16", ["gemm_thin"]),
        ("size=640x640x16384 dtype=f16", ["gemm_thin", "add_spans"]),
        ("size=64x64x65536 dtype=f16", ["gemm_thin", "add_spans"]),
        ("size=512x4096x4096 dtype=bf16", ["gemm_wgmma"]),
        ("size=1536x3072x8192 dtype=bf16", ["gemm_thin"]),
        ("size=1x4096x4096", ["gemm_few_rows"]),
        ("size=17x4096x4096", ["gemm_tensor"]),
        ("size=4095 dtype=bf16", ["gemm_mma"]),
        ("size=4096 dtype=f16 params.tile_n=64", ["gemm_mma"]),
    ],
)
def test_the_way_follows_the_dtype_the_size_and_the_params(words, kernels):
    [plan] = plans("kernel=gemm", *words.split())
    assert [step.name for step in plan.steps] == kernels


def test_whole_waves_and_the_crumbs_after_them(anywhere):
    size = "260x250x200" if anywhere.backend == "emulator" else "1550x1400x520"
    row = anywhere.run(kernel="gemm_fp64", dtype="f64", size=size, **{"kernel.choose.tile.least": "tile != 'waves'"})
    assert_ok(row)
    assert [step["name"] for step in row.steps] == ["gemm_tensor", "crumbs"]


@pytest.mark.parametrize("width", [128, 192, 256])
def test_wgmma_goes_round_its_ring_and_on_to_further_tiles(anywhere, width):
    sizes = ["520x264x456", "2100x8x8", "1x520x72", *(["4360x2824x200"] if anywhere.backend == "cuda" else [])]
    keys = {"dtype": ["f16", "bf16"] if width == 256 else "bf16", "params": {"tile_n": width}}
    assert_ok(*anywhere.sweep(kernel="gemm_wgmma", size=sizes, init="normal", sanitize=True, **keys))


THIN = {
    "a cluster along k": ("5x72x712", {"splits": 3}),
    "two tiles that share B": ("41x200x712", {"tile_m": 32, "tile_n": 192, "cluster_m": 2, "splits": 1, "stages": 3}),
    "both, in the shortest ring": ("130x136x712", {"tile_m": 96, "tile_n": 128, "splits": 2, "stages": 2}),
    "tiles that share A and B, some beyond the edges": (
        "70x328x456",
        {"tile_m": 32, "tile_n": 64, "cluster_m": 2, "cluster_n": 4, "splits": 1, "stages": 3},
    ),
    "tiles that share A and k": (
        "200x392x712",
        {"tile_m": 192, "tile_n": 192, "cluster_m": 1, "cluster_n": 2, "splits": 2},
    ),
    "spans": ("16x64x712", {"splits": 2, "spans": 3}),
    "spans of a C that is added four values at a time": (
        "256x520x136",
        {"tile_m": 128, "tile_n": 128, "cluster_n": 1, "splits": 1, "spans": 3},
    ),
    "the highest tile": ("250x72x392", {"tile_m": 256, "tile_n": 128, "splits": 1}),
    "fewer slices than blocks": ("1x8x8", {"splits": 8, "spans": 4}),
}


@pytest.mark.parametrize("case", THIN)
def test_thin_tiles_clusters_and_rings(anywhere, case):
    size, params = THIN[case]
    dtype, params = "f16" if case == "spans" else "bf16", {"spans": 1} | params
    assert_ok(anywhere.run(kernel="gemm_thin", size=size, dtype=dtype, params=params, init="normal", sanitize=True))


@given(st.integers(1, 2**17), st.integers(1, 2**14), st.integers(1, 2**14))
@settings(max_examples=40)
def test_every_thin_product_has_a_launch_that_an_h100_takes(m, n, k):
    [plan] = plans("kernel=gemm_thin", "dtype=f16", f"size={m % 600 + 1 if n > 99 else m}x{8 * n}x{8 * k}")
    assert plan.steps[0].shared <= 227 * 1024 - 1024


def test_parts_of_k_are_added_in_one_order(anywhere):
    a, b = (factor.astype("float16") for factor in factors(DRAWS["normal"], "16x64x712"))
    keys = {"backend": anywhere.backend, "params": THIN["spans"][1], "dtype": "f16"}
    assert len({product("gemm_thin", a, b, **keys).tobytes() for _ in range(3)}) == 1


@pytest.mark.parametrize(("dtype", "threads", "parts"), [("f32", 0, 0), ("f64", 0, 0), ("f32", 128, 1), ("f64", 64, 3)])
def test_few_rows_at_the_edges_of_its_strips_and_turns(anywhere, dtype, threads, parts):
    keys = {"dtype": dtype, "params": {"threads": threads, "parts": parts}, "init": "normal", "sanitize": True}
    assert_ok(*anywhere.sweep(kernel="gemm_few_rows", size=["1x4x4", "7x36x1100", "9x100x68", "16x64x2052"], **keys))


def test_mma_takes_other_tiles(anywhere):
    params = {"tile_m": [32, 256], "tile_n": 64, "tile_k": [16, 64], "stages": 2}
    assert_ok(*anywhere.sweep(kernel="gemm", dtype="f16", size=["300x136x152", "301x139x51"], params=params))
