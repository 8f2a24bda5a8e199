"""Each form of instruction gives the H100's answers: bit for bit, or within the error that PTX documents."""

import re

import ml_dtypes
import numpy as np
import pytest

from runner.backends.emulator.ptx.table import OPCODES
from tests.backends.instructions.forms import GROUPS
from tests.backends.instructions.operands import FLOATS
from tests.backends.instructions.trial import ANSWERS, key_of, kinds_of, run_forms

# Relative and absolute, by the start of a form. The emulator's own rounding adds half a step.
APPROXIMATIONS = {
    r"(rcp|sqrt).*f32": (2**-23, 0),
    r"rsqrt.*f32": (2**-22.9, 0),
    r"(ex2|div).*f32": (2**-22, 0),
    r"lg2": (2**-22, 2**-22),
    r"sin|cos": (0, 2**-20.5),
    r"tanh.approx.f32": (2**-11, 0),
    r"tanh.approx.f16": (0, 2**-10.987),
    r"tanh.approx.bf16": (0, 2**-8),
    r"ex2.approx.f16": (2**-9.9, 0),
    r"ex2.approx.ftz.bf16": (2**-7, 0),
    # These two compute only a double's upper word.
    r"(rcp|rsqrt).approx.ftz.f64": (2**-19, 0),
    r"rsqrt.approx.f64": (2**-52, 0),
}
# They give no value of their own to compare. tests/backends/ runs them in whole kernels.
WITHOUT_RESULTS = """
bra brx call ret exit trap brkpt nanosleep griddepcontrol setmaxnreg pmevent tensormap membar mbarrier ldu
cvta isspacep mapa getctarank prefetch prefetchu applypriority discard createpolicy
"""


def allowed_error(form, kind):
    """None if the form is exact."""
    if ".approx" in form or ".full" in form:
        return next(error for start, error in APPROXIMATIONS.items() if re.match(start, form))
    if not (product := re.search(r"mma(?:_async)?\.sync\S*k(\d+)", form)) or kind in ("s32", "f64"):
        return None
    # Every term is below 1, and each may lose the last of the bits that the sum is kept in. With factors of 8 bits
    # those are 14, not 24.
    bits = 11 if kind == "f16" else 14 if re.search("e4m3|e5m2", form) else 24
    return 0, (int(product[1]) + 1) * 2.0 ** (1 - bits)


def values_of(bits, kind):
    parts = [bits & 0xFFFF, bits >> 16] if kind.endswith("x2") else [bits]
    dtype = np.dtype(FLOATS[kind.removesuffix("x2")])
    with np.errstate(invalid="ignore"):
        return np.array(parts).astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)


def disagreement(form, got, recorded):
    kind = kinds_of(form, "=")[0]
    if (error := allowed_error(form, kind.removesuffix("x2"))) is None:
        differs = got != recorded
    else:
        limits = ml_dtypes.finfo(FLOATS[kind.removesuffix("x2")])
        rtol, atol = error[0] + float(limits.eps) / 2, error[1] + float(limits.smallest_subnormal)
        close = np.isclose(values_of(got, kind), values_of(recorded, kind), rtol, atol, equal_nan=True)
        differs = ~close.all(axis=0)
    if differs.any():
        result, thread = np.argwhere(differs)[0]
        return (
            f"{form}: result {result} of thread {thread} is {got[result, thread]:#x}, not {recorded[result, thread]:#x}"
        )
    return None


@pytest.mark.parametrize("group", GROUPS)
def test_forms_give_the_recorded_answers(anywhere, group):
    """On a GPU, this checks the record."""
    with np.load(ANSWERS) as answers:
        results = run_forms(GROUPS[group], anywhere.root, anywhere.backend)
        found = [disagreement(form, got, answers[key_of(form)].astype(np.uint64)) for form, got in results.items()]
    assert list(filter(None, found)) == []


def test_every_translated_opcode_has_forms():
    tried = {word for forms in GROUPS.values() for form in forms for word in re.findall(r"(?:^|; )(\w+)", form)}
    assert OPCODES - tried == {*WITHOUT_RESULTS.split(), "tex"}, "test_descriptors.py has tex"
