"""`new NAME`: a working kernel to start from."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from runner.cli import terminal
from runner.cli.parser import Parser
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.spec.errors import ConfigError, abbreviated

_STARTER = Path(__file__).with_name("starter")


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="python -m runner new", description="Writes a working YAML, .cu and reference here.")
    parser.add_argument("name", metavar="NAME")
    name = parser.parse_args(arguments).name
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,99}", name, re.ASCII) or name == "null":
        raise ConfigError(f"'{abbreviated(name)}' cannot name a kernel: use letters, digits, _ and -, a letter first")
    description = Path("conf", "kernel", f"{name}.yaml")
    files = {
        description: "kernel.yaml.in",
        Path("kernels", name, f"{name}.cu"): "kernel.cu.in",
        Path("kernels", name, "reference.py"): "reference.py.in",
    }
    if taken := [str(path) for path in (*files, description.with_suffix(".yml")) if os.path.lexists(path)]:
        raise ConfigError(f"{', '.join(taken)} already there; nothing was written")
    shadows_built_in = name in names_in(BUILT_IN_CONF, "kernel")
    # The suffix keeps a name such as `exp` or `float` from meeting C++'s own.
    function = f"{name.replace('-', '_')}_kernel"
    try:
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, template in files.items():
            with path.open("x") as file:
                file.write(Template((_STARTER / template).read_text()).substitute(name=name, function=function))
            terminal.out.print(f"wrote {path}")
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename}: {error.strerror}") from None
    if shadows_built_in:
        terminal.note(f"in this folder it takes the place of the built-in {name}")
    terminal.out.print(f"run it with: python -m runner kernel={name}")
    return 0
