"""Binds a call to its host function, which gets the stream if its first parameter is one."""

from runner.measure.bind.binder import Binder, Bound, pointer_bytes
from runner.spec.steps.call import Call


def bind(step: Call, binder: Binder) -> Bound:
    parameters = binder.binary.entry(step.entry).parameters
    if parameters and parameters[0].is_stream:
        arguments = [pointer_bytes(binder.backend.stream_handle), *binder.arguments(step.entry, step.args, first=1)]
        return Bound(step, binder.program.caller(step.entry, arguments))
    call, wait = binder.program.caller(step.entry, binder.arguments(step.entry, step.args)), binder.backend.wait

    def call_and_wait() -> None:
        """It may use any stream, so only the whole device can say when it is done."""
        call()
        wait()

    return Bound(step, call_and_wait, unheld=f"{step.name} takes no stream")
