from tests.support import assert_ok, needs

pytestmark = needs("torch", "triton")


def test_every_dtype_and_size(anywhere):
    sizes = ["1x1x1", "67x133x41", "1160x264x72"]
    rows = anywhere.sweep(kernel="gemm_triton", dtype=["f32", "f16", "bf16"], size=sizes, init="normal")
    assert_ok(*rows)
    assert len(rows) == 9
