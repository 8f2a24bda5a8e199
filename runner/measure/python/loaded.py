"""The python steps' code as one load has it: run anew, so that nothing it remembers outlasts the load."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from runner.backends.protocol import Backend
from runner.measure.data.forms import Form
from runner.measure.data.reads import Reads
from runner.measure.data.user_code import UserCode
from runner.measure.libraries.arrays import open_arrays, release_libraries
from runner.results.cautions import Caution
from runner.spec.dtypes import DType
from runner.spec.plan import Plan
from runner.spec.units import Shape


class LoadedPython:
    """It `is_warm` once it has compiled. `filler` is the poison for what it returns, and what it leaves unwritten."""

    def __init__(self, plan: Plan, backend: Backend, reads: Reads) -> None:
        self._backend, self.form = backend, Form.of(plan) if plan.form else None
        library = self.form.library(plan) if self.form else plan.arrays
        self.arrays = open_arrays(library, backend.device.is_gpu)
        self.code = UserCode(plan.python_functions, reads)
        self.is_warm, self.filler = False, 0xFF
        # The names of the steps that have returned something to copy.
        self.returning: set[str] = set()
        self.cautions: set[Caution] = set()
        # For `runner.bench`, while the outputs are not known: what its function returns.
        self.outline: dict[str, tuple[DType, Shape]] | None = None
        self._last_pass: object = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Steps run only within this, which is too slow to enter in a timed span."""
        with self.code.active(), self.on_stream():
            yield

    def on_stream(self) -> AbstractContextManager[object]:
        return self.arrays.on_stream(self._backend.stream_handle)

    def begin_pass(self, filler: int, inputs: object) -> None:
        """Between samples, poisoning what a step returned must do: the rest would take longer than many a sample."""
        if (this_pass := (filler, id(inputs), self.is_warm)) != self._last_pass:
            self._last_pass, self.filler = this_pass, filler
            with self.on_stream():
                self.arrays.poison_unallocated(filler)

    def close(self) -> None:
        self.code.forget()
        # After a fault, every call to the device fails.
        with suppress(RuntimeError):
            release_libraries()
