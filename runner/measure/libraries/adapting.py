"""Readies the worker for these libraries, without importing one."""

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from runner.measure.libraries import failures, interpreter, torch_state

_Adapt = Callable[[ModuleType], None]


class _AfterImport:
    """Acts on a module before whoever imports it can."""

    def __init__(self, actions: dict[str, _Adapt]) -> None:
        self._actions = actions
        # Such a library cannot be imported a second time, so the first refusal is repeated.
        self._too_old: dict[str, failures.TooOld] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self._too_old:
            raise self._too_old[name]
        if not (adapt := self._actions.pop(name, None)):
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._actions[name] = adapt
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                if refusal := failures.too_old(module):
                    raise self._too_old.setdefault(name, refusal)
                adapt(module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def adapt_libraries(has_gpu: bool) -> None:
    actions: dict[str, _Adapt] = {
        "torch": torch_state.note_start,
        "triton": lambda _: None,
        "torch._dynamo.config": torch_state.note_config,
        "torch._inductor.config": torch_state.note_config,
    }
    if not has_gpu:
        os.environ.update(TRITON_INTERPRET="1", NUMBA_ENABLE_CUDASIM="1")
        actions["numba.cuda"] = interpreter.add_as_cuda_array
        actions["triton.runtime.autotuner"] = interpreter.take_the_first_config
        actions["triton.runtime.interpreter"] = interpreter.mend_triton
    sys.meta_path.insert(0, _AfterImport(actions))
    # PyTorch looks for ninja there, and an environment's Python may be run without activating it.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
