"""Binds a call to its host function."""

from runner.measure.bind.binder import Binder, Bound, after
from runner.spec.plan import Argument, Step, Stream, leaves_of
from runner.spec.steps.call import Call
from runner.toolchain.binary import Binary


def _with_stream(step: Call, binary: Binary) -> tuple[Argument, ...]:
    """Its args may leave out the function's stream."""
    parameters = binary.entry(step.entry).parameters
    at = next((at for at, each in enumerate(parameters) if each.is_stream), None)
    if at is None or Stream() in step.args or (len(step.args) == len(parameters) and step.args[at] is None):
        return step.args
    return *step.args[:at], Stream(), *step.args[at:]


def needs_default_stream(step: Step, binary: Binary) -> bool:
    """A call that is not told of a stream uses that one, and going from stream to stream would cost time."""
    return isinstance(step, Call) and Stream() not in leaves_of(_with_stream(step, binary))


def bind(step: Call, binder: Binder) -> Bound:
    packer = binder.packer(step.entry)
    arguments = packer.pack(step.entry, _with_stream(step, binder.binary))
    call = binder.program.caller(step.entry, arguments, step.returns_status)
    return Bound(step, after(packer.copies, call), fence=binder.backend.fence, restores=packer.restores)
