"""Splitting text that holds brackets and quotes."""


def split_outside_brackets(text: str, opening: str = "([{", closing: str = ")]}") -> list[str]:
    """Splits at the commas that no bracket or quote encloses."""
    parts, start, depth, quote = [], 0, 0, ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and not text[index - 1 : index].isalnum():
            quote = char
        elif char in opening:
            depth += 1
        elif char in closing:
            depth = max(depth - 1, 0)
        elif char == "," and depth == 0:
            parts.append(text[start:index].strip())
            start = index + 1
    return [*parts, text[start:].strip()]
