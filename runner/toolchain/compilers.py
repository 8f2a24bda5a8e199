"""Running compilers, and finding the host's. No command passes through a shell."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from runner.files.text import in_the_c_locale
from runner.spec.errors import ConfigError, Invalid
from runner.toolchain.pool import output_of

HOST_COMPILER_REMEDY = "install g++ (on Debian: apt install g++), or set CXX"
_COMPILE_LIMIT_S = 900
_MESSAGE_LINES = 24
_LINKER = re.compile(r"ld returned|linker command failed|nvlink (error|fatal)|Unresolved extern")
# ptxas's report, and the linker's list of the files that it opened.
_CHATTER = re.compile(r"ptxas info.*|[^:]+\.(o|a|so[.\d]*)\)?")
_UNDEFINED_REMEDY = "name the file that defines it under units, or its library under link"
_NOT_ONE_FUNCTION = re.compile(
    r'((?:launch|call): .*)\(1\): error: .*(which instance of|template "runner_probe::|Overload<.*>::of)'
)
_OVERLOAD_REMEDY = (
    "A template needs each of its arguments, of the right kind. Of several functions with one name, "
    "choose one by its parameters' types, as in overload: const float*, float*, int"
)


@dataclass(frozen=True)
class Compiler:
    path: Path
    version: str

    def run(self, arguments: Sequence[str], folder: Path, include: Sequence[Path] = ()) -> str:
        """Runs in `folder` and returns what it printed.

        nvcc hands its arguments on to a shell, so the user's folders travel in the environment instead.
        """
        search = os.pathsep.join(filter(None, [*map(str, include), os.environ.get("CPATH")]))
        with subprocess.Popen(
            [self.path, *arguments],
            cwd=folder,
            env=in_the_c_locale() | {"TMPDIR": "."} | ({"CPATH": search} if search else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            printed = output_of(process, _COMPILE_LIMIT_S)
        if printed is None:
            raise Invalid(f"{self.path.name} did not finish in {_COMPILE_LIMIT_S} s")
        output = printed.decode(errors="replace")
        if process.returncode:
            raise CompileError(output)
        return output


class CompileError(Invalid):
    def __init__(self, output: str) -> None:
        self.output = output
        lines = [line for line in output.splitlines() if line.strip() and not _CHATTER.fullmatch(line)]
        if _LINKER.search(output):
            # A linker gives the cause first, and only its last line has the word "error".
            hint = [_UNDEFINED_REMEDY] if re.search("undefined reference|Unresolved", output, re.IGNORECASE) else []
            super().__init__("\n".join(["does not link:", *lines[:_MESSAGE_LINES], *hint]))
            return
        first = next((index for index, line in enumerate(lines) if re.search("error|fatal|undefined", line)), 0)
        shown = lines[first : first + _MESSAGE_LINES]
        if shown and (step := _NOT_ONE_FUNCTION.match(shown[0])):
            # The compiler's own lines are all about the probes.
            shown = [f"{step[1]} is not exactly one function. {_OVERLOAD_REMEDY}"]
        super().__init__("\n".join(["does not compile:", *shown]))


def binutils(*command: str, given: str = "") -> str:
    """What one of the tools that come with the host's compiler prints."""
    try:
        return subprocess.run(
            command,
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            env=in_the_c_locale(),
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise ConfigError(f"{command[0]} does not run ({error}): install binutils") from None


@cache
def identified(path: Path) -> Compiler:
    try:
        output = subprocess.check_output([path, "--version"], stderr=subprocess.PIPE, text=True, env=in_the_c_locale())
    except (OSError, subprocess.CalledProcessError) as error:
        raise ConfigError(f"{path} does not run: {error}") from None
    release = re.search(r"release .*V([\d.]+)", output)
    return Compiler(path, f"nvcc {release[1]}" if release else output.partition("\n")[0])


def find_host_compiler() -> Compiler | None:
    names = [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", "c++", "clang++"]
    path = next(filter(None, map(shutil.which, names)), None)
    return identified(Path(path).absolute()) if path else None


def require_host_compiler() -> Compiler:
    if compiler := find_host_compiler():
        return compiler
    raise ConfigError(f"compiling needs a C++ compiler: {HOST_COMPILER_REMEDY}")
