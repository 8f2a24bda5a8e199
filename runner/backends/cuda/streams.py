"""The stream that a point's work goes to, and the fence that ties all the context's other streams to that one."""

from typing import Any

import pycuda.driver as cuda

from runner.backends.cuda.bindings import api, checked
from runner.backends.protocol import Fence


class CurrentStream:
    def __init__(self) -> None:
        # None is the default stream, as PyCUDA has it.
        self.chosen: Any = None
        # Host code may set attributes on it.
        self.is_lent = False

    def choose(self, own: bool, is_lent: bool) -> None:
        """An own stream is a new one, since a call may have set attributes on the last."""
        self.chosen, self.is_lent = cuda.Stream() if own else None, is_lent

    @property
    def handle(self) -> int:
        return int(self.chosen.handle) if self.chosen else 0


_FIRST_WITH_CONTEXT_EVENTS = 12050


def open_fence(stream: CurrentStream) -> Fence:
    return _OnTheDevice(stream) if cuda.get_driver_version() >= _FIRST_WITH_CONTEXT_EVENTS else _OnTheHost()


class _OnTheDevice:
    unheld = None

    def __init__(self, stream: CurrentStream) -> None:
        self._stream, self._context = stream, checked(api.cuCtxGetCurrent)
        self._forked, self._joined = (
            checked(api.cuEventCreate, api.CUevent_flags.CU_EVENT_DISABLE_TIMING) for _ in "fj"
        )

    def fork(self) -> None:
        checked(api.cuEventRecord, self._forked, self._stream.handle)
        checked(api.cuCtxWaitEvent, self._context, self._forked)

    def join(self) -> None:
        checked(api.cuCtxRecordEvent, self._context, self._joined)
        checked(api.cuStreamWaitEvent, self._stream.handle, self._joined, 0)


class _OnTheHost:
    unheld = "a driver older than 555 cannot tie a call's own streams to ours (update it)"

    def fork(self) -> None:
        cuda.Context.synchronize()

    def join(self) -> None:
        cuda.Context.synchronize()
