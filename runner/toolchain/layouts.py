"""Parameters with the fields of their structs, read from an object file's debug information."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.spec.dtypes import DType
from runner.toolchain.compilers import binutils
from runner.toolchain.signatures import Layout, Member, Parameter

_ENTRY = re.compile(r" <(\d+)><([\da-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r"\s+<[\da-f]+>\s+DW_AT_(\w+)\s*: (?:\(ind[^)]*\): )?(.*)")
_PROBE = re.compile(r"runner_layout_(\d+)")
_TRANSPARENT = ("typedef", "const_type", "volatile_type", "restrict_type")
# By DWARF's number for an encoding.
_KINDS = {2: "b", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}
_POINTER_BYTES = 8


@dataclass
class _Node:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0").split()[0].strip("<>"), 0)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")


def debug_information(compiled: Path) -> str:
    return binutils("readelf", "--debug-dump=info", str(compiled))


def read_layouts(dump: str) -> dict[int, list[Parameter]]:
    """The parameters of each entry of a `layout_unit`, by its index."""
    types = _Types(dump)
    probes = ((_PROBE.fullmatch(node.name), node) for node in types.nodes.values() if node.tag == "structure_type")
    return {int(match[1]): list(types.chained(node)) for match, node in probes if match}


class _Types:
    def __init__(self, dump: str) -> None:
        self.nodes: dict[int, _Node] = {}
        path: list[_Node] = []
        for line in dump.splitlines():
            if entry := _ENTRY.match(line):
                path[int(entry[1]) :] = [self.nodes.setdefault(int(entry[2], 16), _Node(entry[3]))]
                if len(path) > 1:
                    path[-2].children.append(path[-1])
            elif attribute := _ATTRIBUTE.match(line):
                path[-1].attributes[attribute[1]] = attribute[2].strip()

    def chained(self, link: _Node) -> Iterator[Parameter]:
        """Each link of the probe holds one parameter, and then the rest."""
        for member in link.children:
            if member.tag == "member" and member.name == "first":
                yield self._described(member)[0]
            elif member.tag == "member":
                yield from self.chained(self._type_of(member)[0])

    def _type_of(self, node: _Node) -> tuple[_Node, bool]:
        """Past its aliases, and whether it is const."""
        is_const = False
        while (node := self.nodes.get(node.number("type"), _Node("void"))).tag in _TRANSPARENT:
            is_const |= node.tag == "const_type"
        return node, is_const

    def _described(self, holder: _Node, is_pointed_at: bool = False) -> tuple[Parameter, int]:
        """The type that `holder` has, and its bytes. A struct may point at itself, so pointers end the descent."""
        node, is_const = self._type_of(holder)
        nbytes, const = node.number("byte_size"), " const" * (is_const and is_pointed_at)
        if node.tag in ("pointer_type", "reference_type"):
            target = self._described(node, is_pointed_at=True)[0].c_type
            return Parameter(re.sub(r"\[.*", " (*)[]", target) if "[" in target else f"{target}*"), _POINTER_BYTES
        if node.tag == "enumeration_type":
            return self._described(node, is_pointed_at)
        if node.tag == "base_type":
            alike = (
                kind for kind in DType if (kind.kind, kind.itemsize) == (_KINDS.get(node.number("encoding")), nbytes)
            )
            return Parameter(next((kind.c_type for kind in alike), node.name) + const), nbytes
        if node.tag == "array_type":
            return self._array(node, is_pointed_at)
        layout = None if is_pointed_at else Layout(nbytes, tuple(self._members(node, 0)))
        return Parameter((node.name or node.tag.removesuffix("_type")) + const, layout=layout), nbytes

    def _array(self, node: _Node, is_pointed_at: bool) -> tuple[Parameter, int]:
        element, nbytes = self._described(node, is_pointed_at)
        name = element.c_type
        counts = [child.number("count") or child.number("upper_bound") + 1 for child in node.children]
        extents = ""
        for count in reversed(counts):
            layout, extents = Layout(count * nbytes, (Member(element, 0, 8 * nbytes),), count), f"[{count}]{extents}"
            element, nbytes = Parameter(name + extents, layout=layout), layout.nbytes
        return element, nbytes

    def _members(self, node: _Node, start: int) -> Iterator[Member]:
        """Those of a base, or of a struct or union with no name, count as the holder's own."""
        for child in node.children:
            if child.tag not in ("member", "inheritance") or "declaration" in child.attributes:
                continue
            offset = start + 8 * child.number("data_member_location") + child.number("data_bit_offset")
            if child.name:
                parameter, nbytes = self._described(child)
                yield Member(replace(parameter, name=child.name), offset, child.number("bit_size") or 8 * nbytes)
            else:
                yield from self._members(self._type_of(child)[0], offset)
