"""Drafts an argument for each parameter: a buffer, a dim or a param, or a mapping or a list of those."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runner.drafting.declarations import Declaration, end_of
from runner.drafting.draft import Draft, Line
from runner.spec.dtypes import DType
from runner.toolchain.signatures import Parameter

_NO_EXTENT = re.compile(
    r"seed|val(ue)?|offset|shift|stride|step|iter\w*|rounds|radius|mode|flags?|alpha|beta|factor|scale|mask|threshold",
    re.IGNORECASE,
)
# Code takes the width first, where NumPy has it last.
_FASTEST_FIRST = re.compile(r"w(idth)?,h(eight)?(,d(epth)?)?|n_?x,n_?y(,n_?z)?|cols,rows", re.IGNORECASE)
_LANES = re.compile(r"(?:char|short|int|long|float|double|half|bfloat16|fp8x)([2-4])(?:_\w+)?$")
_TABLE_LENGTH = 2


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

    def __init__(self, draft: Draft, kernel: Declaration, type_names: Mapping[str, str]) -> None:
        self._draft, self._kernel, self._type_names = draft, kernel, type_names
        self._enums = {parameter.name for parameter in kernel.parameters if parameter.enum}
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
            self._argument(own.name or f"arg{at}", own.type_text, compiled)
            for at, (own, compiled) in enumerate(pairs, 1)
        ]
        self.dims = self.dims or [self._draft.claim("n")]
        if _FASTEST_FIRST.fullmatch(",".join(self.dims)):
            self.dims.reverse()
        for buffer in self._buffers:
            self._declare(buffer)
        return f"[{', '.join(args)}]"

    def _is_a_dim(self, name: str, dtype: DType | None) -> bool:
        may_count = dtype is not None and dtype.kind in "iu" and dtype.itemsize > 1
        return may_count and name not in self._enums and not _NO_EXTENT.fullmatch(name)

    def _argument(self, path: str, type_text: str, parameter: Parameter) -> str:
        """`path` is how the body would write it."""
        name, target = path.rpartition(".")[2], parameter.target
        if parameter.is_tensor_map or (parameter.is_pointer and target.is_tensor_map):
            source = self._added(_Buffer(name, "in", "a tensor map, whose dtype and box only you know", "float32"))
            return f"{{tensor_map: {source}, box: [32, 32]}}"
        if "cudaTextureObject_t" in type_text:
            source = self._added(_Buffer(name, "in", "a texture, with the default filter", "float32"))
            return f"{{texture: {source}}}"
        if parameter.is_pointer and target.is_pointer:
            tabled = (self._pointer(path, f"{name}{at}", type_text, parameter, target) for at in range(_TABLE_LENGTH))
            return f"[{', '.join(tabled)}]"
        if parameter.is_pointer:
            return self._pointer(path, name, type_text, parameter, parameter)
        if parameter.layout and not parameter.scalar:
            return self._struct(path, parameter)
        return self._number(name, parameter.scalar or DType.FLOAT32)

    def _struct(self, path: str, parameter: Parameter) -> str:
        assert parameter.layout
        members, count = parameter.layout.members, parameter.layout.count
        if count:
            return f"[{', '.join(self._argument(f'{path}_{at}', '', members[0].parameter) for at in range(count))}]"
        # Of a union, only the first.
        fields = {member.offset: member.parameter for member in reversed(members)}
        values = ((part.name, self._argument(f"{path}.{part.name}", "", part)) for _, part in sorted(fields.items()))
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

    def _pointer(self, path: str, wanted: str, type_text: str, whole: Parameter, pointer: Parameter) -> str:
        uses = uses_of(path, self._kernel.body)
        role, guess = ("in", "it is const") if whole.points_at_const else role_of(uses)
        element = pointer.element
        words = re.findall(r"\w+", type_text)
        dtype = next((self._type_names[word] for word in words if word in self._type_names), element or "uint8")
        if element is None:
            guess += f"; bytes, as no dtype is {pointer.target.c_type}"
        lanes = _LANES.search(pointer.target.c_type)
        may_be_indices = bool(element and element.is_integer and element.itemsize >= 4)
        width, extent = int(lanes[1]) if lanes and element else 1, extent_of(path, self._kernel.body)
        name = self._added(_Buffer(wanted, role, guess, dtype, width, may_be_indices, extent))
        if "accumulates" in uses:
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


_FIELD = r"\s*(?:\.\s*\w+\s*)?"
_ASSIGNED, _UPDATED = re.compile(rf"{_FIELD}=(?!=)"), re.compile(rf"{_FIELD}(?:(?:[-+*/%&|^]|<<|>>)=|\+\+|--)")
_FROM_ZERO = ("Add", "Sub", "Inc", "Or", "Xor", "Max")
_ATOMIC = re.compile(r"\batomic([A-Z][A-Za-z]+)\w*\s*\(\s*&?\s*\(?\s*$")
_ADDRESSED = re.compile(r"(?<!&)&\s*\(?\s*$")


def uses_of(pointer: str, body: str) -> set[str]:
    """Of reads, writes, accumulates, and escapes: it is handed on, so anything may become of it."""
    uses = set()
    for mention in re.finditer(rf"(?<![\w.]){re.escape(pointer)}\b\s*", body):
        before, end = body[max(mention.start() - 40, 0) : mention.start()].rstrip(), mention.end()
        while body[end : end + 1] == "[":
            end = end_of(body, end)
        if atomic := _ATOMIC.search(before):
            uses |= {"accumulates"} if atomic[1].startswith(_FROM_ZERO) else {"reads", "writes"}
        elif (end == mention.end() and not before.endswith("*")) or _ADDRESSED.search(before):
            uses.add("escapes")
        elif _ASSIGNED.match(body, end):
            uses.add("writes")
        else:
            uses |= {"reads", "writes"} if _UPDATED.match(body, end) or before.endswith(("++", "--")) else {"reads"}
    return uses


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


def role_of(uses: set[str]) -> tuple[str, str]:
    """And the reason."""
    if uses == {"reads"}:
        return "in", "it is not const, but is only read"
    if "reads" in uses and "accumulates" not in uses:
        return "inout", "it is read and written"
    return "out", "it is not const"
