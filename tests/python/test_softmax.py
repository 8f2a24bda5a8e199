"""The family's members in Python. Triton's interpreter is too slow for the catalogue's sizes."""

from tests.support import PLAIN_INITS, assert_ok, needs

pytestmark = needs("torch", "triton")
KERNELS = ["softmax_torch", "softmax_triton"]


def test_every_dtype_and_size(anywhere):
    rows = anywhere.sweep(kernel=KERNELS, dtype=["f32", "f16", "bf16"], size=["1x1", "3x33", "2x1025", "2x40001"])
    assert_ok(*rows)
    assert len(rows) == 24


def test_every_init(anywhere):
    assert_ok(*anywhere.sweep(kernel=KERNELS, size="3x77", init=PLAIN_INITS, params={"longest": 32}))
