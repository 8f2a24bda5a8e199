"""Runs one point in the worker: verifies, times, and verifies again."""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from runner.backends.protocol import Backend, Instruments
from runner.measure.data.inputs import Inputs
from runner.measure.messages import Job, Outcome, Timing
from runner.measure.rig import POISONS, Rig, Watch, memory_key
from runner.measure.timing.sampler import Sampler
from runner.measure.timing.transfers import Transfers, transfers_key
from runner.measure.verify.reference import Reference
from runner.measure.verify.verifier import Verifier
from runner.measure.workspace import Workspace
from runner.spec.errors import Invalid, PointFailure, Status, Wrong
from runner.spec.plan import Launch

_LATER_ON_A_GPU = "the first run was right and a later one was not: is there a race, or state that outlives a run?"
_LATER_ON_THE_EMULATOR = (
    "the first run was right; the second, with threads in reverse order, was not: "
    "is a __syncthreads or __syncwarp missing, or is there state that outlives a run?"
)


def run_point(job: Job, backend: Backend, workspace: Workspace, watch: Watch) -> Outcome:
    """Raises a PointFailure for any verdict but ok, unverified and wrong."""
    plan = job.plan
    inputs = Inputs(plan, workspace)
    reference = Reference(plan, inputs, workspace) if plan.reference and plan.settings.verify else None
    memory = map(memory_key, plan.buffers.values())
    workspace.retain([*inputs.keys.values(), *memory, transfers_key(plan), reference and reference.key])

    with backend.load(job.binary, plan.settings.stream) as program:
        rig = Rig(job, backend, program, inputs, workspace, watch)
        if job.rehearsal:
            _rehearse(rig)
            return Outcome(Status.UNVERIFIED)
        verifier = Verifier(rig, reference)
        resources = [program.resources(step) if isinstance(step, Launch) else None for step in plan.steps]
        try:
            with _set_up(rig) as setup_ms, _kept(job.keep_in, verifier, reference):
                rig.run(rig.steps)
                verifier.check_all()
                timing = _run_again(rig, verifier, setup_ms)
        except Wrong as wrong:
            backend.wait()
            return Outcome(Status.WRONG, str(wrong), verifier.errors, resources=resources)
        status = Status.UNVERIFIED if verifier.doubt else Status.OK
        cpu_ms = reference.cpu_ms if reference else None
        return Outcome(status, verifier.doubt, verifier.errors, timing, cpu_ms, resources)


@contextmanager
def _set_up(rig: Rig) -> Iterator[float | None]:
    """Leaves the rig ready for a pass, and gives the milliseconds that the setup steps took."""
    rig.arm(POISONS[0])
    rig.reset()
    rig.backend.wait()
    started = time.perf_counter()
    rig.run(rig.setup)
    setup_ms = 1e3 * (time.perf_counter() - started)
    if rig.setup:
        rig.reset()
    try:
        yield setup_ms if rig.setup else None
    except PointFailure:
        # What setup allocated would be lost to the points that follow. The first failure is the one to report.
        with suppress(PointFailure):
            rig.run(rig.teardown)
        raise
    rig.run(rig.teardown)


def _rehearse(rig: Rig) -> None:
    instruments = rig.backend.instruments
    assert instruments
    with _printf_muted(), _set_up(rig):
        for step, operation in zip(rig.plan.steps, rig.steps, strict=True):
            with instruments.profiled() if step.timed else nullcontext():
                rig.run([operation])


def _run_again(rig: Rig, verifier: Verifier, setup_ms: float | None) -> Timing | None:
    instruments, timing = rig.backend.instruments, None
    rig.arm(POISONS[1])
    rig.program.reverse_threads()
    try:
        with _printf_muted():
            if instruments:
                timing = _time(rig, instruments, verifier, setup_ms)
            else:
                _run_once(rig)
            verifier.check_all()
    except Wrong as wrong:
        raise Wrong(f"{wrong}\n{_LATER_ON_A_GPU if instruments else _LATER_ON_THE_EMULATOR}") from None
    return timing


def _run_once(rig: Rig) -> None:
    rig.reset()
    rig.run(rig.steps)


def _time(rig: Rig, instruments: Instruments, verifier: Verifier, setup_ms: float | None) -> Timing:
    transfers = Transfers(rig, instruments)
    h2d_ms, d2h_ms = transfers.copy_ms()
    end_to_end_ms = transfers.end_to_end_ms(verifier.check_sample)
    sampler = Sampler(rig, instruments, verifier.check_sample)
    samples, steps_ms = sampler.measure()
    if not sampler.leaves_checkable_outputs:
        _run_once(rig)
    clock, conditions = instruments.take_clock_mhz(), instruments.conditions()
    return Timing(samples, steps_ms, sampler.method, clock, conditions, h2d_ms, d2h_ms, end_to_end_ms, setup_ms)


@contextmanager
def _printf_muted() -> Iterator[None]:
    """A kernel's printf is shown for its first run, not once more for each sample."""
    flush_all = ctypes.CDLL(None).fflush
    sys.stdout.flush()
    flush_all(None)
    shown, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        flush_all(None)
        os.dup2(shown, 1)
        os.close(shown)
        os.close(nowhere)


@contextmanager
def _kept(folder: Path | None, verifier: Verifier, reference: Reference | None) -> Iterator[None]:
    """Saves the arrays as the last check saw them, whether or not it passed."""

    def save() -> None:
        if folder is None:
            return
        for kind, arrays in (("got", verifier.outputs()), ("expected", reference.arrays if reference else {})):
            for name, array in arrays.items():
                path = folder / f"{name.replace('/', '_')}.{kind}.npy"
                try:
                    # The format has no bfloat16; float32 holds each one exactly.
                    np.save(path, array.astype(np.float32) if array.dtype.name == "bfloat16" else array)
                except OSError as error:
                    raise Invalid(f"keep=true: cannot write {path}: {error}") from None

    try:
        yield
    except Wrong:
        save()
        raise
    save()
