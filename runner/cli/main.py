"""Reads the command line and hands it to a command."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from runner.cli.json_rows import json_rows
from runner.cli.parser import Parser
from runner.files.paths import with_relative_paths
from runner.spec.errors import ConfigError, suggestion
from runner.worker.process import head_start

# Each is a module of commands/, with _ for -.
COMMANDS = {
    "list": "the kernels and the experiments",
    "devices": "the GPUs and the tools",
    "install-pycuda": "builds and installs PyCUDA, which needs only NVIDIA's driver",
    "new": "writes a kernel to start from, or drafts the YAML for yours: new NAME [--from my.cu]",
    "check": "searches for the size or the input that breaks a kernel: check kernel=NAME budget=30",
    "tune": "searches a sweep for its fastest point: tune key=a,b,c ... budget=60",
    "report": "tables, plots and a page of stored results: report [PATH] [key=value ...]",
    "compare": "exits 1 if B is slower than A: compare A B",
}
_INTERRUPTED, _READER_GONE = 130, 141
_EXAMPLES = """\
examples:
  python -m runner kernel=sort_8 size=128M stream=true
  python -m runner -m block=256,512,1024 'size=range(1M,4M,1M)'
"""


class _MainParser(Parser):
    def format_help(self) -> str:
        # Not at the top: the keys import NumPy, for which the worker's start should not wait.
        from runner.cli import key_help

        commands = "".join(f"  {name:<27}{about}\n" for name, about in COMMANDS.items())
        return (
            f"{super().format_help()}\ncommands:\n{commands}\nkeys, with defaults:\n{key_help.as_text()}\n{_EXAMPLES}"
        )


def _parser() -> Parser:
    parser = _MainParser(
        prog="python -m runner",
        usage="%(prog)s [-m] [key=value ...] | COMMAND",
        description="Compiles, verifies and times a GPU kernel, and stores the result in Parquet.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("-m", "--multirun", action="store_true", help="sweep over the values that commas separate")
    add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="show the composed config instead of running")
    add("-p", "--package", help="with --cfg, show only this part")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)
    parser.add_config_dir()
    parser.add_json()
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=topics,
        metavar="TOPIC",
        help="Hydra's account of the composition",
    )
    add("-sc", "--shell-completion", metavar="install=SHELL", help="print a script for bash or zsh to eval")
    add("--hydra-help", action="help", help=argparse.SUPPRESS)
    add("--version", action="store_true", help="show the version")
    return parser


def _version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return f"kernel-experiment-runner {version('kernel-experiment-runner')}"
    except PackageNotFoundError:
        return "kernel-experiment-runner, from a checkout that is not installed"


def _dispatch(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] in COMMANDS:
        code: int = import_module(f"runner.cli.commands.{arguments[0].replace('-', '_')}").main(arguments[1:])
        return code
    options = (parser := _parser()).parse_intermixed_args(arguments)
    if options.shell_completion:
        from runner.cli.completion.shells import answer

        print(answer(options.shell_completion, COMMANDS, parser.long_flags), end="")
        return 0
    if options.version:
        print(_version())
        return 0
    if options.words and options.words[0].isidentifier() and options.words[1:2] != ["="]:
        word = options.words[0]
        raise ConfigError(f"'{word}' is neither key=value nor a command; {suggestion(word, COMMANDS)}")

    only_shows = options.cfg or options.info
    if options.json and only_shows:
        raise ConfigError("--json prints rows, and --cfg and --info run nothing")
    with json_rows(options.json) as write_row, nullcontext() if only_shows else head_start():
        from runner.cli import config_view
        from runner.cli.commands import run
        from runner.config.overrides import Overrides

        overrides = Overrides.from_words(options.words, options.multirun, options.config_dir)
        if options.cfg:
            config_view.show_config(overrides, options.cfg, options.package)
        elif options.info:
            config_view.show_info(overrides, options.info)
        else:
            return run.run(overrides, write_row)
    return 0


def main(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(arguments)
    except ConfigError as error:
        # Not at the top: the worker, which is slower to start, should not wait for this import.
        from runner.cli import terminal

        terminal.error(with_relative_paths(str(error)))
        return 2
    except KeyboardInterrupt:
        print("interrupted; the points reported so far are stored, and resume=true goes on", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Or Python would complain once more, when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _READER_GONE
