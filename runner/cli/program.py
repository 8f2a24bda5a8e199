"""The command line as a process of its own, which can take short cuts that a guest in another program cannot."""

import gc
import sys
from typing import NoReturn

from runner.cli.main import COMMANDS, main


class _Unneeded:
    """pyarrow imports pandas if it can, and OmegaConf attrs, only to rule out their types: a fifth of a short run."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "attr"):
            raise ModuleNotFoundError(f"a run does without {name}")


def run_as_program() -> NoReturn:
    # The user's Python runs in the worker, and has them as usual.
    if not set(sys.argv[1:2]) & set(COMMANDS):
        sys.meta_path.insert(0, _Unneeded)
    # Imports make many objects and little garbage, and what is left at the end needs no collecting.
    gc.set_threshold(500_000)
    # The thread that feeds a worker needs the interpreter often and briefly.
    sys.setswitchinterval(0.0005)
    code = main(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
