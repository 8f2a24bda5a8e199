"""Drafts the description of a kernel, or of a host function that launches some, from its source and its PTX."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from runner.backends.emulator.compile import WithTheStandIn
from runner.backends.emulator.ptx.declarations import readable
from runner.backends.emulator.ptx.module import PtxModule, read_module
from runner.backends.host import plain_name
from runner.drafting.arguments import Arguments, lanes_of, literal
from runner.drafting.declarations import Declaration, Declared, calls_in, functions_in
from runner.drafting.draft import Draft, Line, quoted
from runner.drafting.uses import kernel_uses, launcher_uses, no_uses
from runner.spec.errors import ConfigError, PointFailure, suggestion
from runner.spec.hardware.architectures import DEFAULT_CC
from runner.spec.hardware.device import Target
from runner.spec.language.snippets import bare_name, split_outside_brackets, with_overload
from runner.spec.plan import Build
from runner.toolchain.compilers import CompileError
from runner.toolchain.nvcc import compile_build, described_parameters, preprocessed
from runner.toolchain.signatures import Parameter

_TARGET = Target(DEFAULT_CC)
_ELEMENT = Path(__file__).with_name("element.h")
_UNDEFINED = re.compile(r'identifier "([A-Z][A-Z\d_]*|block_size_[xyz])" is undefined')
_THREADS = re.compile(r"n?(um)?_?(threads|block)(_?(size|dim|threads|per_block))?(_x)?", re.IGNORECASE)
_BLOCK, _SIDE, _TUNABLE = 256, 16, 4
# By the number of dims, a size for a GPU and one for the emulator. One number fills every dim.
_SIZES = {1: ("16M", "64K"), 2: ("2048", "128"), 3: ("256", "32")}


def draft_from(source: Path, wanted: str, written: str, include: dict[str, Path], macros: Mapping[str, str]) -> Draft:
    """`written` is the source's path as the YAML is to have it, and `include` has that of each folder of headers."""
    build = Build(sources=(source,), include=tuple(include.values()), defines=tuple(macros.items()))
    try:
        functions = functions_in(text := preprocessed(build, _TARGET))
        function, *overloads = _chosen(functions, wanted, source.name)
        draft = Draft([Line(f"source: {quoted(written)}")])
        if include:
            draft.top.append(Line(f"include: [{', '.join(map(quoted, include))}]"))
        for name, value in macros.items():
            own = value if re.fullmatch(r"-?(0|[1-9]\d*)", value) else json.dumps(value)
            draft.sections["defines"].append(Line(f"{name}: {draft.param(name, own, '')}"))
        _Drafter(draft, function, functions, build, text).fill(bool(overloads))
    except PointFailure as failure:
        hint = "\n--include DIR adds a folder of headers" * ("No such file" in str(failure))
        hint += "\n-D NAME=VALUE defines a macro" * bool(re.search("is undefined|#error", str(failure)))
        raise ConfigError(f"{source.name}: {failure}{hint}") from None
    return draft


def _reached(function: Declaration, functions: list[Declaration]) -> list[Declaration]:
    """It, and all that the host calls or launches from it."""
    reached = [function]
    for own in reached:
        called = {name for name, _ in calls_in(own.body)} if not own.is_kernel else ()
        reached += [other for other in functions if bare_name(other.name) in called and other not in reached]
    return reached


def _launchers(functions: list[Declaration]) -> list[Declaration]:
    """Those that allocate their own memory are taken for tests, or for wrappers that work on the host's arrays."""
    return [
        function
        for function in functions
        if not function.is_kernel
        and any(
            "*" in parameter.type_text and "char" not in parameter.type_text.replace("*", " ").split()[:1]
            for parameter in function.parameters
        )
        and not re.search("cudaMemcpy(Host|Device)To(Host|Device)", function.body.replace("DeviceToDevice", ""))
        and any(own.is_kernel for own in _reached(function, functions))
    ]


def _chosen(functions: list[Declaration], wanted: str, file: str) -> list[Declaration]:
    """The functions of that name. Without one, a launcher stands for all that it launches."""
    kernels, launchers = [own for own in functions if own.is_kernel], _launchers(functions)
    launched = [other for launcher in launchers for other in _reached(launcher, functions)[1:]]
    if wanted:
        found = [own for own in functions if own.name == wanted] or [
            own for own in functions if bare_name(own.name) == wanted
        ]
    elif not (found := [own for own in (*launchers, *kernels) if own not in launched]):
        raise ConfigError(f"{file} defines no __global__ function")
    names = list(dict.fromkeys(own.name for own in (*launchers, *kernels)))
    if not found:
        raise ConfigError(f"{file} has no kernel '{wanted}'; {suggestion(wanted, names)}")
    if len(rivals := list(dict.fromkeys(own.name for own in found))) > 1:
        listed = rivals if wanted else names
        raise ConfigError(
            f"{file} has several kernels; choose one, as in --from {file}:{listed[0]}\n  " + "\n  ".join(listed)
        )
    return found


class _Drafter:
    def __init__(
        self, draft: Draft, kernel: Declaration, functions: list[Declaration], build: Build, text: str
    ) -> None:
        self._draft, self._kernel, self._functions, self._build, self._text = draft, kernel, functions, build, text
        self._axes = 1 + any(f"{index}.y" in kernel.body for index in ("threadIdx", "blockIdx"))
        self._written_block = block_of(kernel.body) if self._axes == 1 else None
        self._type_names: dict[str, str] = {}
        self._threads = 0

    def fill(self, is_overloaded: bool) -> None:
        draft, kernel = self._draft, self._kernel
        template = [self._template_argument(param) for param in self._template_parameters()]
        in_yaml, in_cpp = (f"<{', '.join(side[at] for side in template)}>" * bool(kernel.template) for at in (0, 1))
        overload = self._parameter_types([cpp for _, cpp in template]) if is_overloaded else None
        parameters = self._compiled(entry := with_overload(kernel.name + in_cpp, overload))
        module, symbol = self._ptx(entry)
        if not module:
            uses = no_uses()
        elif kernel.is_kernel:
            uses = kernel_uses(module, symbol)
        else:
            uses = launcher_uses(module, kernel, {bare_name(own.name): own for own in self._functions})
        arguments = Arguments(draft, kernel, self._type_names, uses)
        args = arguments.drafted(parameters)
        for variable in self._unset_variables(module, symbol) if module else ():
            arguments.symbol(*variable)
        if not draft.outputs:
            raise ConfigError(f"{kernel.name} has no pointer that it writes to, so there is nothing to check")
        dims = arguments.dims
        size, emulator_size = _SIZES.get(len(dims), ("16", "8"))
        sizes = f"size: {size}, emulator_size: {emulator_size}"
        draft.top.append(Line(f"dims: [{', '.join(dims)}]", "its integers, in the order of the buffers' dims"))
        if kernel.is_kernel:
            draft.top.append(Line(f"default: {{{sizes}, block: {self._block(module, symbol)}}}", "all three"))
            draft.step = [Line(f"launch: {quoted(kernel.name + in_yaml)}"), *self._launch(dims)]
        else:
            draft.top.append(Line(f"default: {{{sizes}}}", "both"))
            draft.step = [Line(f"call: {quoted(kernel.name + in_yaml)}")]
            draft.step += [] if kernel.may_return_a_status else [Line("returns: ignore", "it is no error code")]
        draft.step.append(Line(f"args: {args}"))
        if is_overloaded:
            types = self._parameter_types([name if "{" in name else f"{{{name}}}" for name, _ in template])
            draft.step.insert(1, Line(f"overload: {quoted(types)}", "the first of that name"))

    def _template_parameters(self) -> list[Declared]:
        """With the numbers that the source launches it with as defaults. Other defaults are left to the compiler."""
        own = list(self._kernel.template)
        if launch := re.search(rf"\b{bare_name(self._kernel.name)}\s*<(?!<)([^;]*?)>\s*<<<", self._text):
            for at, written in enumerate(split_outside_brackets(launch[1], "([<", ")]>")[: len(own)]):
                constant = re.search(rf"\b{re.escape(written.strip())}\s*=([^=;,>]+);", self._text)
                if (value := literal(constant[1].strip() if constant else written.strip())) is not None:
                    own[at] = replace(own[at], default=str(value).lower())
        while own and own[-1].default and not own[-1].is_type and literal(own[-1].default) is None:
            own.pop()
        return own

    def _ptx(self, entry: str) -> tuple[PtxModule | None, str]:
        """And the kernel's symbol. A guessed template argument may break a static_assert: a draft is of use anyway."""
        is_kernel = self._kernel.is_kernel
        build = replace(self._build, kernels=(entry,)) if is_kernel else replace(self._build, calls=(entry,))
        try:
            [module] = compile_build(build, _TARGET, WithTheStandIn()).modules
        except CompileError:
            return None, ""
        return read_module(module.ptx), module.entries[entry].symbol

    def _unset_variables(self, module: PtxModule, symbol: str) -> Iterator[tuple[str, Parameter, list[int]]]:
        """The constant memory that the kernels read, and which neither the source nor the launcher gives values."""
        reached = _reached(self._kernel, self._functions)
        launched = {bare_name(own.name) for own in reached}
        code = "".join(
            function.body
            for name, function in module.functions.items()
            if name == symbol
            or not function.is_kernel
            or (symbol not in module.functions and bare_name(plain_name(name)) in launched)
        )
        of_the_host = "".join(own.body for own in reached if not own.is_kernel)
        for name, variable in module.variables.items():
            is_read = variable.space == "const" and not variable.initial and re.search(rf"\b{re.escape(name)}\b", code)
            if is_read and not re.search(rf"\b{readable(name)}\b", of_the_host):
                build = replace(self._build, sources=(*self._build.sources, _ELEMENT))
                [pointer] = described_parameters(build, _TARGET, f"runner_element<decltype({plain_name(name)})>")
                count = variable.nbytes // (pointer.element.itemsize if pointer.element else 1)
                declared = re.search(rf"\b{readable(name)}\s*((?:\[[^]]*\]\s*)+)", self._text)
                extents = [
                    *map(literal, re.findall(r"\[([^]]*)\]", declared[1]) if declared else ()),
                    lanes_of(pointer),
                ]
                shape = [extent for extent in extents if isinstance(extent, int) and extent > 1]
                yield plain_name(name), pointer, shape if shape and math.prod(shape) == count else [count]

    def _parameter_types(self, template_arguments: list[str]) -> str:
        values = {param.name: value for param, value in zip(self._kernel.template, template_arguments, strict=False)}
        types = ", ".join(param.enum or param.type_text for param in self._kernel.parameters)
        return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), types)

    def _template_argument(self, declared: Declared) -> tuple[str, str]:
        """As the YAML has it, and its value in C++."""
        if declared.enum:
            name = self._draft.param(declared.name, 0, f"a template parameter: a number of {declared.enum}")
            return f"({declared.enum}){{{name}}}", f"({declared.enum})0"
        if not declared.is_type:
            return self._tunable(declared, "a template parameter")
        dtype, c_type = (own, declared.default) if (own := Parameter(declared.default).scalar) else ("float32", "float")
        if self._type_names:
            self._type_names[declared.name] = self._draft.param(declared.name, dtype, "a template's type")
        else:
            self._type_names[declared.name] = "dtype"
            self._draft.top.append(Line(f"dtypes: [{dtype}]", f"the types that {declared.name or 'it'} may be"))
        return self._type_names[declared.name], c_type

    def _tunable(self, declared: Declared, what: str) -> tuple[str, str]:
        default = literal(declared.default)
        if self._kernel.is_kernel and (_THREADS.fullmatch(declared.name) or declared.name == self._written_block):
            threads, value = ("block_x", _SIDE) if self._axes == 2 else ("block", _BLOCK)
            if isinstance(default, int):
                value, self._threads = default, default**self._axes if default <= _BLOCKS.start else default
            name = self._draft.claim(declared.name)
            self._draft.sections["let"].append(Line(f"{name}: {threads}", f"{what} that counts threads"))
            return name, str(value)
        guessed = "true" if "bool" in declared.type_text else str(_SIDE if self._axes == 2 else _TUNABLE)
        text = guessed if default is None else str(default).lower()
        return self._draft.param(declared.name, text, what + ", as the source has it" * (default is not None)), text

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
        self._build = replace(self._build, defines=self._build.defines + values)
        return described_parameters(self._build, _TARGET, entry)

    def _block(self, module: PtxModule | None, symbol: str) -> str:
        """Launch bounds may be any constant expression, so they are taken from the PTX."""
        bounds = module.functions[symbol].extents("maxntid") if module else ()
        written = self._threads or (self._written_block and threads_in(self._written_block, self._text))
        threads = written or (math.prod(bounds) if bounds else _BLOCK)
        side = math.isqrt(threads) if self._threads else math.gcd(threads, _SIDE)
        return (
            f"{side}x{threads // side}"
            if "threadIdx.y" in self._kernel.body and threads >= _BLOCKS.start
            else str(threads)
        )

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
