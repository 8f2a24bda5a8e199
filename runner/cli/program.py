"""The command line as a process of its own, which can take short cuts that a guest in another program cannot."""

import gc
import sys
from typing import NoReturn

from runner.cli.main import COMMANDS, main


class _NoPandas:
    """pyarrow imports pandas if it can, only to ask whether a list is a Series: a fifth of a short run's time."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("a run does without pandas")


def run_as_program() -> NoReturn:
    # The user's Python runs in the worker, and has pandas as usual.
    if not set(sys.argv[1:2]) & set(COMMANDS):
        sys.meta_path.insert(0, _NoPandas)
    # Imports make many objects and little garbage, and what is left at the end needs no collecting.
    gc.set_threshold(50_000)
    code = main(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
