"""Drafts the description of one kernel of a source, from its declaration and its compiled signature."""

import math
import re
from dataclasses import replace
from pathlib import Path

from runner.backends.emulator.ptx.module import read_module
from runner.drafting.arguments import Arguments
from runner.drafting.declarations import Declaration, Declared, kernels_in
from runner.drafting.draft import Draft, Line, quoted
from runner.spec.errors import ConfigError, PointFailure, suggestion
from runner.spec.hardware.architectures import DEFAULT_CC
from runner.spec.hardware.device import Target
from runner.spec.language.snippets import bare_name, with_overload
from runner.spec.plan import Build
from runner.toolchain.compilers import CompileError
from runner.toolchain.nvcc import compile_build, described_parameters, preprocessed
from runner.toolchain.signatures import Parameter

_TARGET = Target(DEFAULT_CC)
_UNDEFINED = re.compile(r'identifier "([A-Z][A-Z\d_]*|block_size_[xyz])" is undefined')
_THREADS = re.compile(r"n?(um)?_?(threads|block)(_?(size|dim|threads|per_block))?(_x)?", re.IGNORECASE)
_BLOCK, _SIDE, _TUNABLE = 256, 16, 4
# By the number of dims, a size for a GPU and one for the emulator. One number fills every dim.
_SIZES = {1: ("16M", "64K"), 2: ("2048", "128"), 3: ("256", "32")}


def draft_from(source: Path, wanted: str, written: str, include: dict[str, Path]) -> Draft:
    """`written` is the source's path as the YAML is to have it, and `include` has that of each folder of headers."""
    build = Build(sources=(source,), include=tuple(include.values()))
    try:
        text = preprocessed(build, _TARGET)
        kernel, *overloads = _chosen(list(kernels_in(text)), wanted, source.name)
        draft = Draft([Line(f"source: {quoted(written)}")])
        if include:
            draft.top.append(Line(f"include: [{', '.join(map(quoted, include))}]"))
        _Drafter(draft, kernel, build, text).fill(bool(overloads))
    except PointFailure as failure:
        hint = "\n--include DIR adds a folder of headers" * ("No such file" in str(failure))
        raise ConfigError(f"{source.name} {failure}{hint}") from None
    return draft


def _chosen(kernels: list[Declaration], wanted: str, file: str) -> list[Declaration]:
    """The kernels of that name."""
    names = list(dict.fromkeys(kernel.name for kernel in kernels))
    if not kernels:
        raise ConfigError(f"{file} defines no __global__ function")
    found = [kernel for kernel in kernels if kernel.name == wanted] or [
        kernel for kernel in kernels if wanted in ("", bare_name(kernel.name))
    ]
    if not found:
        raise ConfigError(f"{file} has no kernel '{wanted}'; {suggestion(wanted, names)}")
    if len(names := list(dict.fromkeys(kernel.name for kernel in found))) > 1:
        raise ConfigError(
            f"{file} has several kernels; choose one, as in --from {file}:{names[0]}\n  " + "\n  ".join(names)
        )
    return found


class _Drafter:
    def __init__(self, draft: Draft, kernel: Declaration, build: Build, text: str) -> None:
        self._draft, self._kernel, self._build, self._text = draft, kernel, build, text
        self._axes = 1 + any(f"{index}.y" in kernel.body for index in ("threadIdx", "blockIdx"))
        self._written_block = block_of(kernel.body) if self._axes == 1 else None
        self._type_names: dict[str, str] = {}

    def fill(self, is_overloaded: bool) -> None:
        draft, kernel = self._draft, self._kernel
        template = [self._template_argument(param) for param in kernel.template]
        in_yaml, in_cpp = (f"<{', '.join(side)}>" for side in zip(*template, strict=True)) if template else ("", "")
        arguments = Arguments(draft, kernel, self._type_names)
        overload = self._parameter_types([cpp for _, cpp in template]) if is_overloaded else None
        args = arguments.drafted(self._compiled(entry := with_overload(kernel.name + in_cpp, overload)))
        if not draft.outputs:
            raise ConfigError(f"{kernel.name} has no pointer that it could write to, so there is nothing to check")
        dims = arguments.dims
        size, emulator_size = _SIZES.get(len(dims), ("16", "8"))
        threads = self._threads(entry)
        block = f"{_SIDE}x{threads // _SIDE}" if self._axes == 2 else threads
        draft.top += [
            Line(f"dims: [{', '.join(dims)}]", "its integers, in the order of the buffers' dims"),
            Line(f"default: {{size: {size}, emulator_size: {emulator_size}, block: {block}}}", "all three"),
        ]
        draft.step = [Line(f"launch: {quoted(kernel.name + in_yaml)}"), *self._launch(dims), Line(f"args: {args}")]
        if is_overloaded:
            types = self._parameter_types([name if "{" in name else f"{{{name}}}" for name, _ in template])
            draft.step.insert(1, Line(f"overload: {quoted(types)}", "the first kernel of that name"))

    def _parameter_types(self, template_arguments: list[str]) -> str:
        values = {param.name: value for param, value in zip(self._kernel.template, template_arguments, strict=True)}
        types = ", ".join(param.enum or param.type_text for param in self._kernel.parameters)
        return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), types)

    def _template_argument(self, declared: Declared) -> tuple[str, str]:
        """As the YAML has it, and its value in C++."""
        if declared.enum:
            name = self._draft.param(declared.name, 0, f"a template parameter: a number of {declared.enum}")
            return f"({declared.enum}){{{name}}}", f"({declared.enum})0"
        if not declared.is_type:
            return self._tunable(declared, "a template parameter")
        if self._type_names:
            self._type_names[declared.name] = self._draft.param(declared.name, "float32", "a template's type")
        else:
            self._type_names[declared.name] = "dtype"
            self._draft.top.append(Line("dtypes: [float32]", f"the types that {declared.name or 'it'} may be"))
        return self._type_names[declared.name], "float"

    def _tunable(self, declared: Declared, what: str) -> tuple[str, str]:
        is_plain = re.fullmatch(r"-?\d+|true|false", declared.default)
        if _THREADS.fullmatch(declared.name) or declared.name == self._written_block:
            threads, value = ("block_x", _SIDE) if self._axes == 2 else ("block", _BLOCK)
            name = self._draft.claim(declared.name)
            self._draft.sections["let"].append(Line(f"{name}: {threads}", f"{what} that counts threads"))
            return name, str(value)
        guessed = "true" if "bool" in declared.type_text else str(_SIDE if self._axes == 2 else _TUNABLE)
        text = declared.default if is_plain else guessed
        return self._draft.param(declared.name, text, what + ", at its default" * bool(is_plain)), text

    def _compiled(self, entry: str) -> list[Parameter]:
        """Macros that the source leaves to its build become defines."""
        try:
            return described_parameters(self._build, _TARGET, entry)
        except CompileError as error:
            if not (macros := list(dict.fromkeys(_UNDEFINED.findall(error.output)))):
                raise
        defines = {name: self._tunable(Declared(name, "int", ""), "a macro that it needs") for name in macros}
        self._draft.sections["defines"] += [Line(f"{macro}: {name}") for macro, (name, _) in defines.items()]
        values = tuple((macro, value) for macro, (_, value) in defines.items())
        self._build = replace(self._build, defines=values)
        return described_parameters(self._build, _TARGET, entry)

    def _threads(self, entry: str) -> int:
        threads = self._written_block and threads_in(self._written_block, self._text)
        if not threads and self._kernel.has_launch_bounds:
            threads = launch_bound(replace(self._build, kernels=(entry,)), _TARGET)
        return threads or _BLOCK

    def _launch(self, dims: list[str]) -> list[Line]:
        body = self._kernel.body
        if re.search(r"\bthis_grid\b", body) and re.search(r"\bsync\b", body):
            lines = [Line("grid: sm_count", "a block an SM"), Line("cooperative: true", "it may sync its grid")]
        elif self._axes == 2:
            across, down = dims[min(1, len(dims) - 1)], dims[0]
            lines = [Line(f"grid: [ceil_div({across}, block_x), ceil_div({down}, block_y)]", "a thread an element")]
        else:
            lines = [Line(f"grid: ceil_div({dims[0] if len(dims) == 1 else 'size'}, block)", "a thread an element")]
        if re.search(r"\bextern\b[^;]*\bshared\b", body):
            lines.append(Line("shared: 8 * block", "the bytes of its dynamic shared memory"))
        return lines


_BLOCKS = range(32, 1025)


def block_of(body: str) -> str | None:
    """A number or a name: the length of a shared array that each thread writes to, or the step from block to block."""
    thread = "|".join([r"threadIdx\.x", *re.findall(r"(\w+)\s*=\s*threadIdx\.x\s*[,;]", body)])
    for array, length in re.findall(r"\bshared\b[^;\[]*?(\w+)\s*\[[\s(]*(\w+)[\s)]*\]\s*[,;]", body):
        if re.search(rf"\b{array}\s*\[\s*(?:{thread})\s*\]\s*=(?!=)", body):
            return str(length)
    step = re.search(rf"blockIdx\.x\s*\*[\s(]*(\w+)[\s)]*\+\s*(?:{thread})\s*;", body)
    return step[1] if step and "blockDim" not in body else None


def threads_in(block: str, source: str) -> int | None:
    """None unless it is a number, or a constant that is given one."""
    constant = re.search(rf"\b{block}\s*=\s*(\d+)[uU]?\s*[,;]", source)
    digits = constant[1] if constant else block.rstrip("uU")
    return int(digits) if digits.isdecimal() and int(digits) in _BLOCKS else None


def launch_bound(build: Build, target: Target) -> int | None:
    """Of the build's one kernel. It may be any constant expression, so the compiler is asked."""
    try:
        cubin = compile_build(build, target).cubin
    except CompileError:
        # A guessed template argument may break a static_assert, and the draft is still of use.
        return None
    assert cubin
    [entry] = cubin.entries.values()
    bounds = read_module(cubin.ptx).functions[entry.symbol].extents("maxntid")
    return math.prod(bounds) if bounds else None
