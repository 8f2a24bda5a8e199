"""Binds a call to its host function, which gets the stream if its first parameter is one."""

from runner.measure.bind.binder import Binder, Bound, pointer_bytes
from runner.spec.plan import Step
from runner.spec.steps.call import Call
from runner.toolchain.binary import Binary


def needs_default_stream(step: Step, binary: Binary) -> bool:
    """A call that cannot be told of a stream uses that one, and going from stream to stream would cost time."""
    if not isinstance(step, Call):
        return False
    parameters = binary.entry(step.entry).parameters
    return not (parameters and parameters[0].is_stream)


def bind(step: Call, binder: Binder) -> Bound:
    stream = [] if needs_default_stream(step, binder.binary) else [pointer_bytes(binder.backend.stream_handle)]
    arguments = [*stream, *binder.arguments(step.entry, step.args, first=len(stream))]
    return Bound(step, binder.program.caller(step.entry, arguments), fence=binder.backend.fence)
