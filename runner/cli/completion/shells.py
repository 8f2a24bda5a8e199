"""Answers `-sc ACTION=SHELL`."""

import os
from collections.abc import Collection
from pathlib import Path

from runner.spec.errors import ConfigError


def answer(order: str, commands: Collection[str], flags: Collection[str]) -> str:
    action, _, shell = order.partition("=")
    if action not in ("install", "query") or shell not in ("bash", "zsh"):
        raise ConfigError(f'-sc {order}: write eval "$(python -m runner -sc install=bash)", or the same with zsh')
    if action == "install":
        return Path(__file__).with_name(f"install.{shell}").read_text()
    from runner.cli.completion.candidates import candidates

    return "".join(f"{word}\n" for word in candidates(os.environ.get("COMP_LINE", ""), commands, flags))
