"""The errors of Hydra and OmegaConf, in one line and without their parser's terms."""

import re

from runner.spec.errors import abbreviated

_OF_THE_PARSER = re.compile(
    r"ViableAlt|InputMismatch|no viable alternative|(mismatched|extraneous) input|token recognition error"
    r"|Error parsing override|missing \S+ at '"
)
_WRAPPING = re.compile(r"\w+ raised while resolving interpolation: ")
_PLACE = re.compile(r"(?:error at: |mismatched input |extraneous input )'(.{1,40}?)'(?: expecting|$)")


def in_plain_words(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    if "maximum recursion depth" in line:
        return "it is nested too deep"
    if not _OF_THE_PARSER.search(line):
        return abbreviated(_WRAPPING.sub("", line), 400)
    if (place := _PLACE.search(line)) and place[1] != "<EOF>":
        return f"Hydra's syntax does not allow the '{place[1]}' there"
    return "it is not in Hydra's syntax: look for a stray character, or a bracket or quote that is not closed"
