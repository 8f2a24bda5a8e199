"""A function's body: its instructions, the names that each can see, and the source line of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from runner.backends.emulator.ptx.declarations import NAME, Variable, variables_of

# A file's number, and a line.
Line = tuple[int, int]

_PIECE = re.compile(rf"\s*(?:([{{}}])|\.loc\s([^\n]*)|({NAME})\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{NAME})\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"(?:[^,{(\[]|\{[^}]*\}|\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])+")
_POSITION = re.compile(r"(?:^|inlined_at)\s*(\d+)\s+(\d+)\s+(\d+)")
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d*)")


@dataclass(frozen=True)
class Local:
    """A register, or a variable of one function. `c_name` is unique in it."""

    c_name: str
    variable: Variable


@dataclass
class PtxScope:
    """A pair of braces. Inline PTX repeats its names in one of its own."""

    outer: "PtxScope | None" = None
    locals: dict[str, Local] = field(default_factory=dict)
    ranges: dict[str, Local] = field(default_factory=dict)
    # The index of the instruction that each is at.
    labels: dict[str, int] = field(default_factory=dict)
    target_lists: dict[str, list[str]] = field(default_factory=dict)

    def find(self, name: str) -> Local | None:
        if name not in self.locals:
            numbered = _NUMBERED.fullmatch(name)
            if not (
                numbered and (stem := self.ranges.get(numbered[1])) and int(numbered[2]) < (stem.variable.count or 0)
            ):
                return self.outer.find(name) if self.outer else None
            self.locals[name] = Local(f"{stem.c_name}_{numbered[2]}", stem.variable)
        return self.locals[name]

    def targets(self, label: str) -> list[int]:
        """Where a branch to it may go."""
        if label in self.target_lists:
            return [index for target in self.target_lists[label] for index in self.targets(target)]
        return [self.labels[label]] if label in self.labels else self.outer.targets(label) if self.outer else []


@dataclass(frozen=True, eq=False)
class Instruction:
    spelling: str
    opcode: str
    operands: list[str]
    guard: str | None
    scope: PtxScope
    line: Line | None

    @property
    def targets(self) -> list[int]:
        return self.scope.targets(self.operands[-1]) if self.opcode in ("bra", "brx") else []


class Body:
    """`is_users` tells the user's files from the toolkit's, whose inlined lines are charged to their caller."""

    def __init__(self, text: str, outermost: PtxScope, is_users: Callable[[int], bool]) -> None:
        self.instructions: list[Instruction] = []
        self.scopes = [scope := outermost]
        self._is_users, self._declared = is_users, 0
        self._callers: dict[tuple[str, ...], Line] = {}
        line, label = None, ""
        for brace, location, new_label, statement in _PIECE.findall(text):
            if brace == "{":
                self.scopes.append(scope := PtxScope(scope))
            elif brace:
                scope = scope.outer or scope
            elif location:
                line = self._line(location) or line
            elif new_label:
                scope.labels[label := new_label] = len(self.instructions)
            elif statement.startswith(".branchtargets"):
                scope.target_lists[label] = re.findall(NAME, statement)[1:]
            elif statement.startswith("."):
                self._declare(statement, scope)
            elif match := _INSTRUCTION.fullmatch(statement):
                guard, spelling, rest = match.groups()
                operands = _OPERAND.findall("".join(rest.split()))
                guard = guard and "".join(guard.split())
                self.instructions.append(
                    Instruction(spelling, spelling.partition(".")[0], operands, guard, scope, line)
                )

    def _declare(self, statement: str, scope: PtxScope) -> None:
        for variable in variables_of(statement) if not statement.startswith((".pragma", ".call")) else ():
            self._declared += 1
            (scope.ranges if variable.count else scope.locals)[variable.name] = Local(f"r{self._declared}", variable)

    def _line(self, location: str) -> Line | None:
        own, *called_at = _POSITION.findall(location)
        line: Line = int(own[0]), int(own[1])
        if called_at and not self._is_users(line[0]):
            caller = self._callers.get(called_at[0], (int(called_at[0][0]), int(called_at[0][1])))
            line = caller if self._is_users(caller[0]) else line
        self._callers[own] = line
        return line if line[1] else None
