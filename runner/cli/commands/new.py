"""`new NAME`: a working kernel to start from, or with --from a draft for one that exists."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template

from runner.cli import terminal
from runner.cli.parser import Parser
from runner.config.folders import BUILT_IN_CONF, find_file, names_in
from runner.drafting.kernel import draft_from
from runner.spec.errors import ConfigError, abbreviated

_STARTER = Path(__file__).with_name("starter")


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="python -m runner new", description="Writes a working YAML, .cu and reference here.")
    parser.add_argument("name", metavar="NAME")
    about = "draft the YAML and the reference for a kernel or a launcher of this file, which stays where it is"
    parser.add_argument("--from", dest="source", metavar="FILE.cu[:FUNCTION]", help=about)
    about = "with --from, a folder of headers"
    parser.add_argument("-I", "--include", action="append", default=[], metavar="DIR", help=about)
    about = "with --from, a macro"
    parser.add_argument("-D", "--define", action="append", default=[], metavar="NAME[=VALUE]", help=about)
    options = parser.parse_args(arguments)
    name = options.name
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,99}", name, re.ASCII) or name == "null":
        raise ConfigError(f"'{abbreviated(name)}' cannot name a kernel: use letters, digits, _ and -, a letter first")
    description, reference = Path("conf", "kernel", f"{name}.yaml"), Path("kernels", name, "reference.py")
    paths = [description, *([] if options.source else [reference.with_name(f"{name}.cu")]), reference]
    namesake = find_file(Path("conf"), f"kernel/{name}")
    if taken := [str(path) for path in (namesake or description, *paths[1:]) if os.path.lexists(path)]:
        raise ConfigError(f"{', '.join(taken)} already there; nothing was written")
    texts = (
        _drafted(name, options.source, options.include, options.define, description.parent)
        if options.source
        else _starter(name)
    )
    shadows_built_in = name in names_in(BUILT_IN_CONF, "kernel")
    _write(dict(zip(paths, texts, strict=True)))
    if shadows_built_in:
        terminal.note(f"in this folder it takes the place of the built-in {name}")
    if options.source:
        terminal.out.print(f"check each guess in the YAML; it is unverified until {reference} returns the answer")
    terminal.out.print(f"run it with: python -m runner kernel={name}")
    return 0


def _starter(name: str) -> list[str]:
    # The suffix keeps a name such as `exp` or `float` from meeting C++'s own.
    function = f"{name.replace('-', '_')}_kernel"
    templates = ((_STARTER / file).read_text() for file in ("kernel.yaml.in", "kernel.cu.in", "reference.py.in"))
    return [Template(text).substitute(name=name, function=function) for text in templates]


def _drafted(name: str, written: str, folders: Sequence[str], defines: Sequence[str], home: Path) -> list[str]:
    match = re.fullmatch(r"(.*?\.\w+):([\w:]+)", written)
    file, kernel = match.groups() if match else (written, "")
    source, include = Path(file).expanduser().resolve(), [Path(folder).expanduser().resolve() for folder in folders]
    if not source.is_file():
        raise ConfigError(f"--from {file}: there is no such file")
    if absent := [folder for folder in include if not folder.is_dir()]:
        raise ConfigError(f"--include {absent[0]}: there is no such folder")
    macros = {macro: value if equals else "1" for macro, equals, value in (own.partition("=") for own in defines)}
    if odd := [macro for macro in macros if not (macro.isascii() and macro.isidentifier())]:
        raise ConfigError(f"-D {abbreviated(odd[0])}: write NAME or NAME=VALUE")
    seen_from_home = {path: os.path.relpath(path, home.resolve()) for path in (source, *include)}
    draft = draft_from(source, kernel, seen_from_home[source], {seen_from_home[path]: path for path in include}, macros)
    return [draft.yaml(f"{name}/reference.py:reference"), draft.reference()]


def _write(files: Mapping[Path, str]) -> None:
    try:
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            terminal.out.print(f"wrote {path}")
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename}: {error.strerror}") from None
