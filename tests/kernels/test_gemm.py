"""gemm's choice of unit and tile, and each of its paths but the split."""

import pytest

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
        ("size=4096 params.tensor_cores=false", ["gemm"]),
        ("size=4096x4096x256", ["gemm_tensor"]),
        ("size=8192x64x1024", ["gemm_tensor"]),
        ("size=3000 dtype=f64", ["gemm_tensor", "crumbs"]),
        ("size=4096 dtype=bf16", ["gemm_wgmma"]),
        ("size=4095 dtype=bf16", ["gemm_mma"]),
        ("size=4096 dtype=f16 params.tile_n=64", ["gemm_mma"]),
    ],
)
def test_the_way_follows_the_dtype_the_size_and_the_params(words, kernels):
    [plan] = plans("kernel=gemm", *words.split())
    assert [step.name for step in plan.steps] == kernels


def test_whole_waves_and_the_crumbs_after_them(anywhere):
    size = "260x250x200" if anywhere.backend == "emulator" else "1550x1400x520"
    row = anywhere.run(kernel="gemm", dtype="f64", size=size, **{"kernel.choose.tile.least": "tile != 'waves'"})
    assert_ok(row)
    assert [step["name"] for step in row.steps] == ["gemm_tensor", "crumbs"]


@pytest.mark.parametrize("width", ["wide", "square"])
def test_wgmma_goes_round_its_ring_and_on_to_further_tiles(anywhere, width):
    sizes = ["520x264x456", "2100x8x8", "1x520x72", *(["4360x2824x200"] if anywhere.backend == "cuda" else [])]
    only = {"kernel.choose.wgmma_tile.least": f"wgmma_tile != '{width}'"}
    assert_ok(*anywhere.sweep(kernel="gemm", dtype=["f16", "bf16"], size=sizes, init="normal", sanitize=True, **only))


def test_mma_takes_other_tiles(anywhere):
    params = {"tile_m": [32, 256], "tile_n": 64, "tile_k": [16, 64], "stages": 2}
    assert_ok(*anywhere.sweep(kernel="gemm", dtype="f16", size=["300x136x152", "301x139x51"], params=params))
