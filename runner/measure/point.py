"""Runs one point in the worker."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace

from runner.backends.protocol import Backend
from runner.measure.data.datasets import Dataset, dataset_of
from runner.measure.data.user_code import UserCode
from runner.measure.dispatch import Timeouts
from runner.measure.draws import Draws
from runner.measure.loading import Loader, Rig
from runner.measure.messages import Job, Outcome
from runner.measure.passes import Passes
from runner.measure.printing import printf_muted
from runner.measure.python.loaded import LoadedPython
from runner.measure.screening import screen
from runner.measure.verify.poisons import Poison
from runner.measure.verify.reference import NotWrittenYet
from runner.spec.errors import Invalid, Status
from runner.spec.plan import Plan
from runner.spec.planning.outputs import with_outputs


def run_point(job: Job, code: UserCode, rig: Rig) -> Outcome:
    """Raises a PointFailure for any verdict but ok, unverified and wrong."""
    dataset = _dataset(job.plan, rig.timeouts)

    def draws_of(plan: Plan) -> Draws:
        return Draws(plan, code, dataset, rig.backend, rig.workspace, excuses_rounding=job.is_made_up)

    if not job.plan.form:
        outcome = _run(job, rig, draws_of, None)
    else:
        with closing(LoadedPython(job.plan, rig.backend, rig.step_reads)) as python:
            outcome = _run(_with_outputs(job, rig, draws_of(job.plan), python), rig, draws_of, python)
    return replace(outcome, files=dataset.reads.digests) if dataset else outcome


def _with_outputs(job: Job, rig: Rig, draws: Draws, python: LoadedPython) -> Job:
    """For `runner.bench`, they are what its function returns."""
    python.outline = {}
    with Loader(job, rig, python).load(draws.first.inputs, Poison.ONES):
        outline, python.outline, python.is_warm = python.outline, None, False
    return replace(job, plan=with_outputs(job.plan, outline, rig.backend.device))


def _run(job: Job, rig: Rig, draws_of: Callable[[Plan], Draws], python: LoadedPython | None) -> Outcome:
    draws, loader = draws_of(job.plan), Loader(job, rig, python)
    if job.for_a_tool:
        return _for_a_tool(job, rig.backend, draws, loader)
    try:
        if job.is_made_up:
            screen(draws, job.plan)
        return Passes(job, rig.backend, rig.workspace, draws, loader).run()
    except NotWrittenYet as draft:
        outcome = _run(replace(job, plan=replace(job.plan, reference=None, check=None)), rig, draws_of, None)
        return replace(outcome, findings=draft.findings) if outcome.status is Status.UNVERIFIED else outcome


def _for_a_tool(job: Job, backend: Backend, draws: Draws, loader: Loader) -> Outcome:
    with printf_muted(job.transcript), loader.load(draws.first.inputs, Poison.ONES) as load:
        load.refill.reset()
        for bound in load.steps:
            with backend.profiled() if bound.step.timed else nullcontext():
                load.dispatch.run([replace(bound, collect=None)])
            if bound.collect:
                load.dispatch.run([bound.collect])
    return Outcome(Status.UNVERIFIED)


def _dataset(plan: Plan, timeouts: Timeouts) -> Dataset | None:
    """A worker that is new, or has run other points since, calls `inputs` again."""
    if not plan.supplied:
        return None
    supplier, planned_for = plan.supplied
    dataset = dataset_of(supplier, timeouts.watch_inputs)
    if repr(dataset.supply) != repr(planned_for):
        raise Invalid(f"{supplier.function} gave other shapes or numbers for the same seed: draw them from rng")
    return dataset
