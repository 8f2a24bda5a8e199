"""Drafts an argument for each parameter: a buffer, a dim or a param, or a mapping or a list of those."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from simpleeval import InvalidExpression, simple_eval

from runner.drafting.declarations import Declaration, Declared
from runner.drafting.draft import Draft, Line
from runner.drafting.uses import IN_A_TABLE, Origin, Use, Uses, role_of
from runner.spec.dtypes import DType
from runner.toolchain.signatures import Parameter

_NO_EXTENT = re.compile(
    r"seed|val(ue)?|offset|shift|stride|step|iter\w*|rounds|radius|mode|"
    r"flags?|which\w*|alpha|beta|factor|scale|mask|threshold",
    re.IGNORECASE,
)
# Code takes the width first, where NumPy has it last.
_FASTEST_FIRST = re.compile(r"(\w*)w(idth)?,\1h(eight)?(,\1d(epth)?)?|n_?x,n_?y(,n_?z)?|cols,rows", re.IGNORECASE)
_LANES = re.compile(r"(?:char|short|int|long|float|double|half|bfloat16|fp8x)([2-4])(?:_\w+)?$")
_TABLE_LENGTH, _POINTER_BYTES = 2, 8


@dataclass(frozen=True)
class _Buffer:
    """`width` is the number of values in each element that the kernel sees."""

    name: str
    role: str
    guess: str
    dtype: str
    width: int = 1
    may_be_indices: bool = False
    extent: str | None = None


class Arguments:
    """`type_names` has the expression for each of the template's types."""

    def __init__(self, draft: Draft, kernel: Declaration, type_names: Mapping[str, str], uses: Uses) -> None:
        self._draft, self._kernel, self._type_names, self._uses = draft, kernel, type_names, uses
        self._no_dims = {parameter.name for parameter in kernel.parameters if parameter.enum or parameter.default}
        self._buffers: list[_Buffer] = []
        self._extents: list[str] = []
        self.dims: list[str] = []
        # Each differs, or a kernel that confuses two would pass.
        self._floats = itertools.count(1.5)

    def drafted(self, parameters: Sequence[Parameter]) -> str:
        pairs = list(zip(self._kernel.parameters, parameters, strict=True))
        self._extents = [
            own.name for own, compiled in pairs if compiled.is_struct or self._is_a_dim(own.name, compiled.scalar)
        ]
        args = [
            self._by_default(own, compiled)
            or self._argument(own.name or f"arg{at + 1}", own.type_text, compiled, (at, 0))
            for at, (own, compiled) in enumerate(pairs)
        ]
        self.dims = self.dims or [self._draft.claim("n")]
        if _FASTEST_FIRST.fullmatch(",".join(self.dims)):
            self.dims.reverse()
        for buffer in self._buffers:
            self._declare(buffer)
        return f"[{', '.join(args)}]"

    def _by_default(self, own: Declared, compiled: Parameter) -> str:
        """Nothing, unless the source says what to pass."""
        if compiled.is_stream:
            return "stream"
        if compiled.is_pointer:
            return "null" * (own.default in ("nullptr", "__null", "0"))
        if (value := literal(own.default)) is None:
            return ""
        self._draft.given.append(name := self._draft.param(own.name, str(value).lower(), "its default"))
        return name

    def symbol(self, name: str, element: Parameter, shape: list[int]) -> None:
        """Declares a variable of the device's that the host has to fill."""
        own, dtype = self._draft.claim(name), element.element or DType.UINT8
        fields = f"role: in, symbol: {name}, shape: {shape}, dtype: {dtype}"
        self._draft.sections["buffers"].append(Line(f"{own}: {{{fields}}}", "it is read, and nothing sets it"))
        self._draft.given.append(own)

    def _is_a_dim(self, name: str, dtype: DType | None) -> bool:
        may_count = dtype is not None and dtype.kind in "iu" and dtype.itemsize > 1
        return may_count and name not in self._no_dims and not _NO_EXTENT.fullmatch(name)

    def _argument(self, path: str, type_text: str, parameter: Parameter, origin: Origin) -> str:
        """`path` is how the body would write it."""
        name, target = path.rpartition(".")[2], parameter.target
        if parameter.is_tensor_map or (parameter.is_pointer and target.is_tensor_map):
            source = self._added(_Buffer(name, "in", "a tensor map, whose dtype and box only you know", "float32"))
            return f"{{tensor_map: {source}, box: [32, 32]}}"
        if "cudaTextureObject_t" in type_text:
            source = self._added(_Buffer(name, "in", "a texture, with the default filter", "float32"))
            return f"{{texture: {source}}}"
        if parameter.is_pointer and target.is_pointer:
            use = self._uses[*origin, IN_A_TABLE]
            tabled = (
                self._pointer(path, f"{name}{at}", type_text, parameter, target, use) for at in range(_TABLE_LENGTH)
            )
            return f"[{', '.join(tabled)}]"
        if parameter.is_pointer:
            return self._pointer(path, name, type_text, parameter, parameter, self._uses[origin])
        if parameter.layout and not parameter.scalar:
            return self._struct(path, parameter, origin)
        return self._number(name, parameter.scalar or DType.FLOAT32)

    def _struct(self, path: str, parameter: Parameter, origin: Origin) -> str:
        assert parameter.layout
        members, count = parameter.layout.members, parameter.layout.count
        if count:
            origins = ((origin[0], origin[1] + _POINTER_BYTES * at) for at in range(count))
            items = (self._argument(f"{path}_{at}", "", members[0].parameter, own) for at, own in enumerate(origins))
            return f"[{', '.join(items)}]"
        # Of a union, only the first.
        fields = {member.offset: member.parameter for member in reversed(members)}
        values = (
            (part.name, self._argument(f"{path}.{part.name}", "", part, (origin[0], origin[1] + offset // 8)))
            for offset, part in sorted(fields.items())
        )
        return "{" + ", ".join(f"{name}: {value}" for name, value in values) + "}"

    def _number(self, wanted: str, dtype: DType) -> str:
        if self._is_a_dim(wanted, dtype):
            # An only dim is the size, and may be called that.
            self.dims.append(name := wanted if self._extents == [wanted] == ["size"] else self._draft.claim(wanted))
        else:
            value = next(self._floats) if dtype.kind == "f" else "true" if dtype.kind == "b" else 1
            name = self._draft.param(wanted, value, "a value for this argument")
        self._draft.given.append(name)
        return name

    def _pointer(self, path: str, wanted: str, type_text: str, whole: Parameter, pointer: Parameter, use: Use) -> str:
        role, guess = role_of(use, whole.points_at_const)
        element = pointer.element
        words = re.findall(r"\w+", type_text)
        dtype = next((self._type_names[word] for word in words if word in self._type_names), element or "uint8")
        if element is None:
            guess += f"; bytes, as no dtype is {pointer.target.c_type}"
        may_be_indices = bool(element and element.is_integer and element.itemsize >= 4)
        width, extent = lanes_of(pointer), extent_of(path, self._kernel.body)
        name = self._added(_Buffer(wanted, role, guess, dtype, width, may_be_indices, extent))
        if Use.ACCUMULATES in use and role == "out":
            self._draft.zeroed.append(name)
        return name

    def _added(self, buffer: _Buffer) -> str:
        name, role = self._draft.claim(buffer.name), buffer.role
        self._buffers.append(replace(buffer, name=name))
        if role != "out":
            self._draft.given.append(name)
        if role != "in":
            self._draft.outputs.append(name)
        return name

    def _declare(self, buffer: _Buffer) -> None:
        shape = [*([buffer.extent] if buffer.extent else self.dims), *([str(buffer.width)] if buffer.width > 1 else [])]
        fields, guess = f"role: {buffer.role}, shape: [{', '.join(shape)}]", buffer.guess
        if buffer.dtype != "dtype":
            fields += f", dtype: {buffer.dtype}"
        if buffer.may_be_indices and buffer.role != "out":
            fields, guess = f"{fields}, init: {{uniform: [0, {self.dims[0]}]}}", f"{guess}; it may hold indices"
        self._draft.sections["buffers"].append(Line(f"{buffer.name}: {{{fields}}}", guess))


def lanes_of(pointer: Parameter) -> int:
    """The values in each element that it points at."""
    return int(lanes[1]) if pointer.element and (lanes := _LANES.search(pointer.target.c_type)) else 1


def extent_of(pointer: str, body: str) -> str | None:
    """Of a result that is not one for each element: a total, or one for each block."""
    name = rf"(?<![\w.]){re.escape(pointer)}\b"
    for extent, mention in (
        ("1", rf"{name}\s*\[\s*0\s*\]|\*\s*{name}(?!\s*\[)|\batomic\w+\s*\(\s*{name}\s*,"),
        ("grid", rf"{name}\s*\[\s*blockIdx\s*\.\s*x\s*\]"),
    ):
        if len(re.findall(mention, body)) == len(re.findall(name, body)) > 0:
            return extent
    return None


def literal(text: str) -> object:
    """The value of a C++ expression that is made of numbers alone, or None."""
    in_python = re.sub(r"(?<=[\d.])(?:[fF]|[uUlL]+)\b", "", text.title() if text in ("true", "false") else text)
    with suppress(InvalidExpression, SyntaxError, ArithmeticError):
        return simple_eval(in_python if re.search(r"\.|\de", text) else in_python.replace("/", "//"))
    return None
