"""Turns the CUDA syntax that no macro can reach into C++.

It works on preprocessed text, so headers, macros and #if are already dealt with, and it keeps every line
where it was, so the compiler's messages still point at the user's source.
"""

import re
from collections.abc import Iterator
from itertools import count

from runner.spec.language.brackets import split_outside_brackets

_LINE_MARKER = re.compile(r'^# \d+ "(?:[^"\\]|\\.)*"([ \d]*)$', re.MULTILINE)
_NOT_CODE = re.compile(
    r'^#.*$|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|(?<![0-9A-Fa-f])\'(?:\\.|[^\'\\\n])+\'', re.MULTILINE
)
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|alignas)\s*\(")

# The span to replace, and its replacement.
Edit = tuple[int, int, str]


def rewrite(preprocessed: str) -> str:
    code = _user_code_only(preprocessed)
    main = list(_empty_main(code))
    for start, end, _ in main:
        code = code[:start] + _blank(code[start:end]) + code[end:]
    edits = [*main, *_shared(code), *_launches(code, preprocessed), *_assembly(code), *_returns(code)]
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        replaced = preprocessed[start:end]
        kept_lines = "".join(re.findall(r"\n(?:#.*(?=\n))?", replaced))
        pieces += [preprocessed[position:start], replacement, kept_lines]
        position = end
    return "".join([*pieces, preprocessed[position:]])


def _blank(text: str) -> str:
    return " " * len(text)


def _user_code_only(text: str) -> str:
    """The same length as `text`, with system headers, directives and literals blanked out."""
    pieces, position, in_system_header = [], 0, False
    depth_of_system: list[bool] = []
    for marker in [*_LINE_MARKER.finditer(text), None]:
        piece = text[position : marker.start() if marker else len(text)]
        pieces.append(_blank(piece) if in_system_header else _NOT_CODE.sub(lambda m: _blank(m[0]), piece))
        if marker:
            position, flags = marker.start(), marker[1].split()
            # Flag 3 alone also marks a system macro's expansion within the user's line; only 1 and 2 change file.
            if "1" in flags:
                depth_of_system.append("3" in flags)
            elif "2" in flags and depth_of_system:
                depth_of_system.pop()
            in_system_header = bool(depth_of_system and depth_of_system[-1])
    return "".join(pieces)


def _closing(code: str, opening: int) -> int:
    """The index of the bracket that closes the one at `opening`."""
    pair, depth = code[opening] + _CLOSER[code[opening]], 0
    for bracket in re.compile(f"[{re.escape(pair)}]").finditer(code, opening):
        depth += 1 if bracket[0] == pair[0] else -1
        if depth == 0:
            return bracket.start()
    return len(code) - 1


def _statement_end(code: str, position: int) -> int:
    while match := re.compile("[;{]").search(code, position):
        if match[0] == ";":
            return match.start()
        position = _closing(code, match.start()) + 1
    return len(code) - 1


def _empty_main(code: str) -> Iterator[Edit]:
    """It never runs, and is where a file is most likely to use an API that the emulator lacks."""
    if match := re.search(r"\bint\s+main\s*\([^()]*\)\s*\{", code):
        yield match.end(), _closing(code, match.end() - 1), ""


def _without_brackets(text: str) -> str:
    """Blanks attributes and whatever stands in brackets, which leaves a declaration's types and names."""
    while attribute := _ATTRIBUTE.search(text):
        end = _closing(text, attribute.end() - 1) + 1
        text = text[: attribute.start()] + _blank(text[attribute.start() : end]) + text[end:]
    for bracket in "{[(<":
        while (start := text.find(bracket)) >= 0:
            end = _closing(text, start) + 1
            text = text[:start] + _blank(text[start:end]) + text[end:]
    return text


def _shared(code: str) -> Iterator[Edit]:
    serial, declared_outside = count(), set()
    for keyword in re.finditer(r"\b__shared__\b", code):
        start = max(code.rfind(boundary, 0, keyword.start()) for boundary in ";{}") + 1
        end = _statement_end(code, keyword.end())
        outline = _without_brackets(code[start:end])
        names = list(re.finditer(r"\w+(?=\s*(?:,|$))", outline))
        storage = re.search(r"\b(extern|static)\b", outline)
        if not (storage and storage[0] == "extern"):
            yield keyword.start(), keyword.end(), "" if storage else "static"
            watchers = (f"emu_shared_{next(serial)}(&{name[0]}, sizeof {name[0]})" for name in names)
            yield end, end + 1, f"; static ::emu::SharedVariable {', '.join(watchers)};"
            continue
        # The declaration becomes a typedef, and the name a reference of that type to the one dynamic buffer.
        yield start + storage.start(), start + storage.end(), "typedef"
        yield keyword.start(), keyword.end(), ""
        references = ""
        for name in names:
            alias = f"emu_shared_{next(serial)}"
            yield start + name.start(), start + name.end(), alias
            # An extern declaration may be repeated at file scope; a definition may not.
            if code.count("{", 0, start) == code.count("}", 0, start):
                if name[0] in declared_outside:
                    continue
                declared_outside.add(name[0])
            references += f" static {alias}& {name[0]} = *reinterpret_cast<{alias}*>(+::emu::dynamic_shared);"
        yield end, end + 1, ";" + references


def _kernel_start(code: str, end: int) -> int:
    """Where the expression that ends at `end`, such as `blas::saxpy<float>`, begins."""
    position = len(code[:end].rstrip())
    while code[position - 1] in ">)]":
        closer, depth = code[position - 1], 0
        opener = next(key for key, value in _CLOSER.items() if value == closer)
        while position > 0:
            position -= 1
            depth += (code[position] == closer) - (code[position] == opener)
            if depth == 0:
                break
        if closer == ")":
            return position
        position = len(code[:position].rstrip())
    nearby = max(position - 500, 0)
    name = re.search(r"(?:::\s*)?(?:\w+\s*::\s*)*\w+$", code[nearby:position])
    return nearby + name.start() if name else position


def _launches(code: str, text: str) -> Iterator[Edit]:
    for launch in re.finditer(r"(?<!operator)<<\s*<(?P<shape>[^;]*?)>>\s*>\s*\(", code):
        start = _kernel_start(code, launch.start())
        kernel, shape = (
            " ".join(_LINE_MARKER.sub("", piece).split())
            for piece in (text[start : launch.start()], text[launch.start("shape") : launch.end("shape")])
        )
        thread = f"[&](auto&... emu_arguments) {{ {kernel}(emu_arguments...); }}"
        yield start, launch.end() - 1, f"::emu::Launch({shape}).of({thread})"
        # Arguments are evaluated once and then passed on, which NULL does not survive as a pointer.
        end = _closing(code, launch.end() - 1)
        if "__null" in split_outside_brackets(code[launch.end() : end]):
            for null in re.compile(r"\b__null\b").finditer(code, launch.end(), end):
                yield null.start(), null.end(), "nullptr"


def _assembly(code: str) -> Iterator[Edit]:
    """Inline PTX skips the point only if a thread gets to it."""
    for keyword in re.finditer(r"\b(?:asm|__asm|__asm__)\s*(?:volatile|__volatile__)?\s*\(", code):
        yield keyword.start(), _closing(code, keyword.end() - 1) + 1, '::emu::unsupported("inline PTX")'


def _returns(code: str) -> Iterator[Edit]:
    for statement in re.finditer(r"\breturn\s*;", code):
        yield statement.start(), statement.end(), "do { ::emu::note_return(); return; } while (false);"
