"""argparse, with its complaints raised like any other bad usage."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from runner.spec.errors import ConfigError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see {self.prog} --help)")

    @property
    def long_flags(self) -> list[str]:
        shown = (action for action in self._actions if action.help != argparse.SUPPRESS)
        return [flag for action in shown for flag in action.option_strings if flag.startswith("--")]

    def add_config_dir(self) -> None:
        about = "another conf folder, which wins"
        self.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help=about)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print each row as a line of JSON, and nothing else")


def split_key(words: Sequence[str], key: str, default: object) -> tuple[object, list[str]]:
    """The value of a key that is the command's own, and the words that are left for the sweep."""
    own = [word for word in words if word.lstrip("+").startswith(f"{key}=")]
    return own[-1].partition("=")[2] if own else default, [word for word in words if word not in own]
