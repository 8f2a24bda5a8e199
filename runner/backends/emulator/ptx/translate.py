"""Translates one kernel, and the functions that it reaches."""

import json
import math
from dataclasses import astuple, dataclass
from pathlib import Path

from runner.backends.emulator.ptx.body import Body, Instruction, Line, Local, PtxScope
from runner.backends.emulator.ptx.declarations import Untranslated, Variable, readable
from runner.backends.emulator.ptx.flow import Flow, stores_after_barriers
from runner.backends.emulator.ptx.module import PtxFunction, PtxModule
from runner.backends.emulator.ptx.operands import Op, register_type
from runner.backends.emulator.ptx.probes import Probe, Probes
from runner.backends.emulator.ptx.table import translator_of
from runner.toolchain.binary import may_sync_grid

ENTRY = "emu_kernel"

# The shared memory that the driver sets aside from Ampere on. Tiles of several warps meet there.
_RESERVED = Variable("%reserved_smem_offset_1", "shared", "b8", 1024, 16, "", None)


@dataclass(frozen=True)
class Tables:
    """What the numbers in a translation stand for. So its C names no file, and is compiled once for all."""

    # By site, the file and the line.
    places: list[str]
    # The module's variables whose addresses it is given.
    variables: list[str]
    # By slot, the name, the address and the bytes. Slot 0 is the dynamic shared memory, whose bytes are given as 0.
    shared: list[tuple[str, int, int]]
    # Sites, in pairs.
    stores_after_barriers: list[int]
    # Of a translation that counts transactions: the fields of each Probe.
    probes: list[tuple[int, str, int, str]]


def translate(module: PtxModule, kernel: str, toolkit: Path, counts: bool) -> tuple[str, Tables]:
    """The lines of files under `toolkit` are charged to their callers."""
    return _Kernel(module, toolkit, counts).translate(module.functions[kernel])


_MOST_SITES = 2**14 - 1


class _Kernel:
    def __init__(self, module: PtxModule, toolkit: Path, counts: bool) -> None:
        self.module, self.counts, self.probes = module, counts, list[Probe]()
        self.users_files = {key for key, name in module.files.items() if toolkit not in Path(name).resolve().parents}
        self.sites: dict[Line | None, int] = {}
        self.pairs: list[int] = []
        self._variables: dict[str, int] = {}
        self._shared = SharedLayout()
        self._reached: list[PtxFunction] = []
        self._pointed_at: dict[str, None] = {}

    def translate(self, kernel: PtxFunction) -> tuple[str, Tables]:
        self._reached.append(kernel)
        # The list grows as its functions are translated.
        definitions = [_Function(self, function, index).definition() for index, function in enumerate(self._reached)]
        cases = (
            f"case {self.module.function_addresses[name]}: return {self.callee(name)};" for name in self._pointed_at
        )
        shared = self._shared.slots(is_described=any("arithmetic_wgmma" in text for text in definitions))
        lines = [
            '#include "arithmetic.h"',
            *(f"#define SHARED_{slot} {address}ull" for slot, (_, address, _) in enumerate(shared)),
            "typedef void Function(Site, void**);",
            "static const u64* variables;",
            *(f"static Function f{index};" for index in range(1, len(self._reached))),
            "static inline Function* function_at(Site site, u64 address) {",
            f'switch (address) {{ {" ".join(cases)} }} emu_trap(site, "calls an address that is no function"); }}',
            *definitions,
        ]
        places = [f"{self.module.files[line[0]]}:{line[1]}" if line else "an unknown line" for line in self.sites]
        return "\n".join(lines) + "\n", Tables(
            places, list(self._variables), shared, self.pairs, [*map(astuple, self.probes)]
        )

    def site(self, line: Line | None) -> int:
        # Lines past the most that an access can name are all unknown.
        return self.sites.setdefault(
            line if line in self.sites or len(self.sites) < _MOST_SITES else None, len(self.sites)
        )

    def callee(self, name: str) -> str | None:
        if not (function := self.module.functions.get(name)):
            return None
        if function.is_kernel:
            raise Untranslated("launching a kernel from a kernel")
        if function not in self._reached:
            self._reached.append(function)
        return f"f{self._reached.index(function)}"

    def shared_address(self, owner: str, variable: Variable) -> str:
        return f"SHARED_{self._shared.slot_of(owner, variable)}"

    def address_of(self, name: str) -> str:
        if name == _RESERVED.name:
            return self.shared_address("", _RESERVED)
        if name in self.module.functions:
            self._follow(name, set())
            return f"{self.module.function_addresses[name]}ull"
        if not (variable := self.module.variables.get(name)) or not variable.kind:
            raise Untranslated
        if variable.space == "shared":
            return self.shared_address("", variable)
        if name not in self._variables:
            self._follow(name, set())
        return f"variables[{self._variables.setdefault(name, len(self._variables))}]"

    def _follow(self, name: str, seen: set[str]) -> None:
        """A pointer leads to a function directly, or through tables."""
        if (function := self.module.functions.get(name)) and not function.is_kernel:
            self._pointed_at[name] = None
            self.callee(name)
        elif name in self.module.variables and name not in seen:
            seen.add(name)
            for relocation in self.module.variables[name].initial_value()[1]:
                self._follow(relocation.symbol, seen)


class _Function:
    def __init__(self, kernel: _Kernel, function: PtxFunction, index: int) -> None:
        self._kernel, self._function, self._index = kernel, function, index
        self._given = self._parameter_addresses()
        outermost = PtxScope(
            locals={param.name: Local(param.name, param) for param in (*function.results, *function.parameters)}
        )
        self._body = Body(function.body, PtxScope(outermost), kernel.users_files.__contains__)
        self._local_offsets, self._local_bytes = dict[str, int](), 0
        for local in self._declared("local"):
            self._local_bytes = math.ceil(self._local_bytes / local.variable.alignment) * local.variable.alignment
            self._local_offsets[local.c_name] = self._local_bytes
            self._local_bytes += local.variable.nbytes
        self.flow = Flow(self._body.instructions)
        self.epilogue = "" if function.is_kernel else "emu_leave(locals);"
        self.may_sync_grid = may_sync_grid(function.body)
        self.callee = kernel.callee
        self._probes = (
            Probes(self._body.instructions, lambda op: Op(op, self), kernel.probes) if kernel.counts else None
        )

    def _parameter_addresses(self) -> dict[str, str]:
        function = self._function
        if function.is_kernel:
            offsets = zip(function.parameters, function.offsets, strict=False)
            return {param.name: f"(u64)parameters + {offset}" for param, offset in offsets}
        slots = {param.name: f"(u64)slots[{slot}]" for slot, param in enumerate(function.parameters, 1)}
        return slots | {result.name: "(u64)slots[0]" for result in function.results}

    def _declared(self, space: str) -> list[Local]:
        return [held for scope in self._body.scopes for held in scope.locals.values() if held.variable.space == space]

    def site(self, instruction: Instruction) -> int:
        return self._kernel.site(instruction.line)

    def space_of(self, name: str, scope: PtxScope) -> str:
        variable = local.variable if (local := scope.find(name)) else self._kernel.module.variables.get(name)
        return variable.space if variable else ""

    def address_of(self, name: str, scope: PtxScope) -> str:
        if not (local := scope.find(name)):
            return self._kernel.address_of(name)
        if local.variable.space == "shared":
            return self._kernel.shared_address(self._function.name, local.variable)
        if local.variable.space == "local":
            return f"locals + {self._local_offsets[local.c_name]}"
        if local.variable.space != "param":
            raise Untranslated
        return self._given.get(local.c_name, f"(u64){local.c_name}")

    def definition(self) -> str:
        instructions = self._body.instructions
        labels = {target for op in instructions for target in op.targets}
        statements = [f"L{at}: " * (at in labels) + self._statement(at, op) for at, op in enumerate(instructions)]
        self._kernel.pairs += [self._kernel.site(line) for pair in stores_after_barriers(instructions) for line in pair]
        is_kernel = self._function.is_kernel
        head = f"void {ENTRY}(const u8* parameters, const u64* addresses)" if is_kernel else ""
        lines = [
            f"{head} {{ variables = addresses;" if head else f"static void f{self._index}(Site site, void** slots) {{",
            "u32 carry = 0;" + (self._probes.declarations(is_kernel) if self._probes else ""),
            *(
                f"{register_type(local.variable.kind)} {local.c_name};"
                for local in self._declared("reg")
                if local.variable.kind
            ),
            *(f"_Alignas(16) u8 {local.c_name}[{local.variable.nbytes}];" for local in self._declared("param")),
        ]
        if self._local_bytes or not is_kernel:
            alignment = max((local.variable.alignment for local in self._declared("local")), default=1)
            lines.append(
                f"const u64 locals = emu_enter({'-1' if is_kernel else 'site'}, {self._local_bytes}, {alignment});"
            )
        return "\n".join([*lines, *statements, f"L{len(instructions)}: {self.epilogue}; }}"])

    def _statement(self, at: int, instruction: Instruction) -> str:
        op = Op(instruction, self)
        try:
            if not (translator := translator_of(op)):
                raise Untranslated
            statement = (self._probes.before(at) if self._probes else "") + translator(op)
            if op.untaken:
                raise Untranslated
        except Untranslated as lack:
            statement = f"emu_lacks({op.site}, {json.dumps(str(lack) or _described(op))});"
        guard = f"if ({op.read(instruction.guard, 'pred')}) " if instruction.guard else ""
        return f"{self._probes.at_label(at) if self._probes else ''}{guard}{{ {statement} }}"


def _described(op: Op) -> str:
    unknown = [word for word in op.operands if word[0] == "%" and not op.instruction.scope.find(word.partition("|")[0])]
    return f"the instruction {op.instruction.spelling}" + "".join(f" of {word}" for word in unknown)


# As in kernel.h.
_SLOT_BYTES = 1 << 18
_MOST_VARIABLES = 255
_MARGIN = 1 << 14
_LEAST_MATRIX_BYTES = 128
_SWIZZLE_BYTES = 1024


class SharedLayout:
    def __init__(self) -> None:
        self._slots: dict[tuple[str, Variable], int] = {}

    def slot_of(self, owner: str, variable: Variable) -> int:
        if len(self._slots) == _MOST_VARIABLES:
            raise Untranslated(f"room for over {_MOST_VARIABLES} shared variables")
        return self._slots.setdefault((owner, variable), len(self._slots) + 1) if variable.nbytes else 0

    def slots(self, is_described: bool) -> list[tuple[str, int, int]]:
        """The name, the address and the bytes of each.

        A matrix descriptor keeps only the offset within a slot, so where there are such, no two matrices share one.
        """
        static, offset = [], _MARGIN
        for (_, variable), slot in self._slots.items():
            is_apart = is_described and variable.nbytes >= _LEAST_MATRIX_BYTES
            start = offset if is_apart or not is_described else _MARGIN - _SWIZZLE_BYTES
            static.append((f"shared {readable(variable.name)}", slot * _SLOT_BYTES + start, variable.nbytes))
            offset += is_apart * -(-variable.nbytes // _SWIZZLE_BYTES) * _SWIZZLE_BYTES
        return [("dynamic shared memory", offset, 0), *static]
