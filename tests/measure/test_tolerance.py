"""What a tolerance passes. NumPy plays the kernel, so that any arithmetic needs only one compile a dtype."""

import textwrap

import pytest
import yaml

from tests.support import INDEX, Shared

HAND_OVER = Shared(
    f"template <class T> __global__ void k(const T* z, T* y, int n) {{ {INDEX} if (i < n) y[i] = z[i]; }}"
)
PLAYED = """
from numpy import append, arange, asarray, cumsum, errstate, exp, fft, float32, float64, log, maximum, promote_types
from numpy import tanh, where

def reference(x, dtype):
    x, real = x.astype(complex if dtype.kind == "c" else float), float64
    return {right}

def mask(n, rng): return -1e9 * rng.integers(2, size=n)

def played(x, dtype, bug):
    x, real = x.astype(promote_types(dtype, float32)), promote_types(dtype, float32).type
    with errstate(all="ignore"):
        y = asarray({kernel})
        return append({fault} if bug == 1 else y, 0).astype(dtype)
"""
WITH_FAULT = {"params": {"bug": [0, 1]}}


def play(project, right, kernel=None, fault="y * 1.05", init="uniform", **fields):
    """`right` is computed in double precision, and `kernel` in the dtype's arithmetic. `fault` alters its result y."""
    project.kernel(
        HAND_OVER,
        textwrap.dedent(PLAYED).format(right=right, kernel=kernel or right, fault=fault),
        buffers={
            "x": {"role": "in", "init": init},
            "z": {"role": "in", "shape": "n + 1", "init": "k.py:played"},
            "y": {"role": "out"},
        },
        steps=[{"launch": "k<dtype>", "args": ["z", "y", "n"]}],
        defines=None,
        default={"size": 4096},
        **fields,
    )


def statuses(rows):
    return [row.status for row in rows]


CAUSAL = "where(arange(x.size) % 64 > arange(x.size) // 64, {}, {})"
DWARFED = {
    "mask": (CAUSAL.format(-1e9, "2 * x"), "where(y < -1, y, 0)", "uniform"),
    "mask over tiny values": (CAUSAL.format(-1e4, "1e-2 * x"), "where(y < -1, y, 1.5 * y)", "uniform"),
    "mask over nearly all": ("where(arange(x.size) == 7, x + 1, -1e30)", "where(y < -1, y, -y)", "uniform"),
    "outlier": ("where(arange(x.size) == 0, 1e9, 3 * x)", "where(y > 9, y, -y)", "normal"),
    "outlier and one bad value": ("where(arange(x.size) == 0, 1e9, x + 1)", "y * (arange(y.size) != 99)", "uniform"),
    "steep exponential": ("exp(60 * x)", "where(x < 0.5, 1, y)", "uniform"),
    "steep decay": ("exp(-60 * x)", "where(x < 0.5, y, 0)", "uniform"),
    "softmax": ("exp(9 * x) / exp(9 * x).sum()", "where(y < 1e-8, 2 * y, y)", "normal"),
    "mask of zeros": (CAUSAL.format(-1e9, "0 * x"), "where(y < -1, y, 1)", "uniform"),
}


@pytest.mark.parametrize("case", DWARFED)
def test_large_values_never_excuse_the_rest(anywhere, case):
    right, fault, init = DWARFED[case]
    play(anywhere, right, fault=fault, init=init)
    rows = anywhere.sweep(dtype=["float32", "float64", "bfloat16"], **WITH_FAULT)
    assert [row.message for row in rows if not row.param_bug] == [None] * 3
    assert {row.status for row in rows if row.param_bug} <= {"wrong", "unverified"}


@pytest.mark.parametrize(
    "tolerance", [{"rtol": 1e-4, "rms": 1e-4}, {"rtol": 1e-4, "peak": 1e-6}, {"atol": 10}], ids=str
)
def test_nor_do_they_under_a_stated_tolerance(project, tolerance):
    right, fault, init = DWARFED["outlier"]
    play(project, right, fault=fault.replace("9", "99"), init=init, tolerance=tolerance)
    correct, faulty = project.sweep(**WITH_FAULT)
    assert correct.status == "ok" and faulty.status in ("wrong", "unverified")


def test_a_mask_that_hides_a_plain_fault_is_wrong_and_names_the_remedy(anywhere):
    play(anywhere, DWARFED["mask"][0], fault=DWARFED["mask"][1])
    row = anywhere.broken()
    assert row.status == "wrong" and "largest values (1e+09)" in row.message and "atol" in row.message


PRODUCT = "(x.reshape(64, 64) @ x.reshape(64, 64)[::-1]).ravel()"
GELU = "0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))"
NORM = "((x.reshape(4, -1).T - x.reshape(4, -1).mean(1)) / x.reshape(4, -1).std(1)).T.ravel()"
CANCELLING = {
    "product": (PRODUCT, "normal"),
    "product under a ReLU": (f"maximum({PRODUCT}, 0)", "normal"),
    "product under a mask": (CAUSAL.format(-1e4, PRODUCT), "normal"),
    "layer norm": (NORM, "uniform"),
    "tanh GELU": (GELU, "normal"),
    "tanh GELU, far into its tail": (GELU, {"uniform": [-10, 10]}),
    "softplus": ("log(1 + exp(x))", {"uniform": [-30, 10]}),
    "running sum": ("cumsum(x)", "normal"),
    "transform with a mean": ("fft.fft(x).real.astype(real)", "uniform"),
}


@pytest.mark.parametrize("case", CANCELLING)
def test_cancellation_is_ok(anywhere, case):
    right, init = CANCELLING[case]
    play(anywhere, right, init=init)
    rows = anywhere.sweep(dtype=["float16", "bfloat16", "float32", "float64"], seed=[0, 1, 2], **WITH_FAULT)
    assert [(row.dtype, row.message) for row in rows if not row.param_bug and row.status != "ok"] == []
    assert {row.status for row in rows if row.param_bug} == {"wrong"}


def test_a_transform_of_a_constant_is_ok(anywhere):
    play(anywhere, "fft.fft(x)", "fft.fft(x.astype(dtype))", dtypes=["complex64"])
    assert statuses(anywhere.sweep(size=[1000, 1009], init=["ones", "arange", "normal"])) == ["ok"] * 6


@pytest.mark.parametrize("right", ["1000 * x", "1000 * fft.ifft(fft.fft(x)).real"])
def test_the_zeros_of_a_signal_may_come_back_from_a_transform_as_noise(project, right):
    play(project, right, "1000 * fft.ifft(fft.fft(x)).real", "where(x, y, 5)", init={"arange": [-1, 1]})
    rows = project.sweep(dtype=["float32", "float64"], size=1001, **WITH_FAULT)
    assert [row.status == "ok" for row in rows] == [True, False] * 2


@pytest.mark.parametrize(("right", "fault"), [("x", "where(x, y, 1)"), ("x + 1e-5", "where(x, y, 0)")])
def test_the_zeros_of_a_mask_excuse_nothing(project, right, fault):
    play(project, right, fault=fault, init="k.py:mask")
    assert project.broken().status in ("wrong", "unverified")


@pytest.mark.parametrize(
    ("right", "dtype"),
    [("x / 2**20", "float16"), ("x * 1e-9", "float16"), ("exp(12 * x)", "float16"), ("exp(200 * x - 100)", "float32")],
)
def test_subnormal_underflowed_and_overflowed_results_are_ok(anywhere, right, dtype):
    play(anywhere, right, f"(lambda x: {right})(x.astype(float))", "1.05 * y + 2e-7")
    assert anywhere.broken(dtype=dtype).status == "wrong"


def test_an_ok_line_shows_the_share_of_the_tolerance(project):
    play(project, "x + 1", "x + 1.0025", tolerance={"atol": 0.01})
    assert "25% of the tolerance used" in project.cli("kernel=k", "backend=emulator").out
    assert project.run().tolerance_used == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize("case", ["tanh GELU", "tanh GELU, far into its tail", "softplus", "product under a ReLU"])
@pytest.mark.parametrize("power", [-40, 12, 60])
def test_a_power_of_two_changes_no_verdict(project, case, power):
    right, init = CANCELLING[case]
    play(project, f"2.0**{power} * ({right})", init=init)
    assert project.broken().status == "wrong"


def test_a_moment_that_cancels_is_ok(project):
    centred = "(x.reshape(4, -1).T - x.reshape(4, -1).mean(1))"
    play(project, f"(({centred} ** 3).mean(0) + 0 * {centred}).ravel()", fault="y + 1e-4")
    assert project.broken().status == "wrong"


def rounded(project, dtype, right, kernel, fault):
    """An output of `dtype`, made from floats."""
    play(project, right, kernel, fault, init={"uniform": [-1, 1]}, dtypes=[dtype])
    path = project.root / "conf/kernel/k.yaml"
    described = yaml.safe_load(path.read_text())
    described["buffers"]["x"]["dtype"] = "float32"
    path.write_text(yaml.safe_dump(described))


@pytest.mark.parametrize(
    "fault", ["y + (arange(y.size) == 5)", "(x * 127).astype(int)", "(x * 127.01).round()"], ids=str
)
def test_an_integer_may_fall_on_either_side_of_a_tie_and_nowhere_else(anywhere, fault):
    rounded(anywhere, "int16", "(x * 127).round()", "(x * float32(127.0001)).round()", fault)
    row = anywhere.broken(size=100_000)
    assert row.status == "wrong"
    assert anywhere.run(size=100_000).max_abs_err == 1


@pytest.mark.parametrize("fault", ["y * 1.002", "y * where(arange(y.size) == y.argmax(), 0.88, 1)"])
def test_so_may_a_float8(anywhere, fault):
    rounded(anywhere, "float8_e4m3fn", "100 * x", "x * float32(100.0001)", fault)
    assert anywhere.broken(size=100_000).status == "wrong"


def test_an_integer_made_from_integers_is_exact(project):
    play(project, "x // 2", fault="y + (arange(y.size) == 5)", init={"uniform": [0, 1000]}, dtypes=["int32"])
    assert project.broken().status == "wrong"


@pytest.mark.parametrize("right", ["exp(-20 * x)", "x ** 8", "where(x < 0.3, 0, x)"])
def test_a_stated_tolerance_is_taken_at_its_word(project, right):
    play(project, right, f"{right} + 3e-6", "y + 1e-5", init={"uniform": [0, 1]}, tolerance={"atol": 1e-5})
    assert project.broken().status == "wrong"
