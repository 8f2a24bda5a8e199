"""The rules give the same judgement in PyTorch, as on a GPU, as in NumPy."""

import numpy as np
import pytest

from runner.backends.protocol import Region
from runner.measure.verify import chunks
from runner.measure.verify.judge import judge
from runner.measure.verify.tolerance import ErrorBound, Rule
from runner.spec.dtypes import DType
from runner.spec.plan import Tolerance
from runner.usercode import device_arrays
from runner.usercode.arrays import tensor_of
from runner.usercode.device_arrays import DeviceArray, on_host
from tests.support import needs

pytestmark = needs("torch")

X = 2 * np.random.default_rng(0).standard_normal(5000).astype(np.float32)


def gelu(x):
    return x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


class HostMemory:
    def allocate(self, nbytes):
        return Region(0, nbytes, np.empty(nbytes, np.uint8))


@pytest.fixture
def as_tensors(monkeypatch):
    """Device arrays, whose tensors are on the CPU. NumPy cannot read them, as it cannot read a GPU's."""
    monkeypatch.setattr("torch.Tensor.__array__", lambda *_, **__: pytest.fail("a tensor was given to NumPy"))
    monkeypatch.setattr(DeviceArray, "tensor", property(lambda own: tensor_of(own.region.owner.view(own.dtype))))
    monkeypatch.setattr(DeviceArray, "wait", lambda _: None)
    monkeypatch.setattr(device_arrays, "_has_room", lambda _: True)
    monkeypatch.setattr(chunks, "_ON_THE_GPU", 2048)
    return lambda x: DeviceArray.filled(x.dtype, x.shape, HostMemory(), lambda flat: flat.copy_(tensor_of(x.copy())))


class Gelu:
    """What the judge asks of a reference."""

    def __init__(self, hold):
        self._hold, self._kept = hold, {}
        self.float_inputs, self.held = {"x": hold(X)}, {"y": hold(gelu(X))}

    def kept(self, label, make):
        return self._kept[label] if label in self._kept else self._kept.setdefault(label, make())

    def answer_to(self, name, altered, promotes=False):
        return self._hold(gelu(on_host(altered.get("x", X))))


def but_at(place, value):
    return np.where(np.arange(len(X)) == place, value, gelu(X))


@pytest.mark.parametrize(
    ("got", "first_wrong"),
    [
        (gelu(X.astype(np.float64)), None),
        (X / (1 + np.exp(-2 * 0.7978845608 * (X + 0.044715 * X**3))), None),
        (gelu(X) * 1.001, 0),
        (but_at(4999, 7), 4999),
        (but_at(2048, np.nan), 2048),
        (but_at(17, np.inf), 17),
    ],
    ids=["in doubles", "another formula", "scaled", "the last", "NaN", "infinite"],
)
def test_either_library_judges_alike(as_tensors, got, first_wrong):
    for hold in (np.asarray, as_tensors):
        reference, rule = Gelu(hold), Rule(Tolerance.default_for(DType.FLOAT32), False)
        bound = ErrorBound.of(reference.held["y"], DType.FLOAT32, rule)
        judgement = judge(hold(got.astype(np.float32)), "y", bound, reference)
        assert (judgement.mismatch and judgement.mismatch.first, judgement.doubt) == (first_wrong, None)
