"""argparse, with its complaints raised like any other bad usage."""

import argparse
from typing import NoReturn

from runner.spec.errors import ConfigError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see {self.prog} --help)")

    def add_config_dir(self) -> None:
        about = "another conf folder, which wins"
        self.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help=about)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print each row as a line of JSON, and nothing else")
