import pytest

from runner.backends.protocol import NoEnergy
from runner.measure.timing.energy import back_to_back
from tests.support import INDEX


class Card:
    """It draws 400 W, and its counter is brought up to date ten times a second."""

    def __init__(self, pass_s, watts=400):
        self.now, self._pass_s, self._watts = 0.037, pass_s, watts

    def run(self, passes, meanwhile):
        meanwhile()
        self.now += passes * self._pass_s

    def measure(self):
        return back_to_back(self.run, lambda: self._watts * (self.now // 0.1) * 0.1, lambda: self.now)


@pytest.mark.parametrize("pass_s", [1e-5, 3.3e-4, 0.007, 0.033, 0.13, 4.5])
def test_short_and_long_passes_come_out_true_through_the_counters_steps(pass_s):
    energy = Card(pass_s).measure()
    assert (energy.joules, energy.seconds) == pytest.approx((400 * pass_s, pass_s), rel=0.015)


def test_a_counter_that_stands_still():
    with pytest.raises(NoEnergy, match="stands still"):
        Card(0.001, watts=0).measure()


def test_it_is_measured_only_when_asked_and_resume_knows_that(timed, request):
    if timed.backend != "cuda":
        request.getfixturevalue("script")(watts=100)
    timed.kernel()
    plain, measured, resumed = timed.run(), timed.run(energy=True, resume=True), timed.run(energy=True, resume=True)
    assert plain.energy_j is None and measured.energy_j > 0 and resumed.run_id == measured.run_id
    assert plain.point_id == measured.point_id


def test_where_there_is_none_it_is_null_with_the_reason(project, script):
    project.kernel()
    row = project.run(energy=True)
    assert (row.status, row.energy_j, list(row.warnings)) == ("ok", None, ["no energy reading: none is scripted"])


def test_the_emulator_says_that_it_has_none(project):
    project.kernel()
    assert list(project.run(energy=True).warnings) == ["no energy reading: the emulator has none"]


def test_each_pass_in_place_starts_from_its_input_and_the_last_is_checked(timed, request):
    if timed.backend != "cuda":
        request.getfixturevalue("script")(watts=100)
    body = "if (i < n) x[i] *= BUG && ++runs[i] > 14 ? 3 : 2;"
    timed.kernel(
        f"__device__ int runs[1000];\n__global__ void k(float* x, int n) {{ {INDEX} {body} }}",
        buffers={"x": {"role": "inout"}},
        step={"args": ["x", "n"]},
    )
    row = timed.broken(energy=True)
    assert row.status == "wrong" and row.energy_j is None
