"""Limit how large a pattern may be."""

import re

MAX_PATTERN_LENGTH = 10_000
MAX_PATTERN_DEPTH = 50
MAX_PATTERN_SIZE = 100_000  # with its counted repeats written out, as the compiler does

_PIECE = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(?P<least>[\d ]+)(?:,[\d ]*)?\}|.", re.DOTALL
)


def limit_pattern(pattern: str) -> None:
    """Raise ValueError for one that would take minutes or gigabytes to compile."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"the pattern is over the limit of {MAX_PATTERN_LENGTH:,} characters")
    if "{" not in pattern and pattern.count("(") <= MAX_PATTERN_DEPTH:
        return
    sizes, last = [0], 0  # of each open group, and of what a count would repeat
    for piece in _PIECE.finditer(pattern):
        if piece[0] == "(":
            sizes.append(0)
        elif piece[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif piece["least"]:
            count = max(int(piece["least"].replace(" ", "")[:12] or 1), 1)
            sizes[-1] += last * (count - 1)
            last *= count
        elif not piece[0].isspace():
            sizes[-1], last = sizes[-1] + 1, 1
        if len(sizes) > MAX_PATTERN_DEPTH + 1:
            raise ValueError(f"the pattern nests more than {MAX_PATTERN_DEPTH} groups")
        if sizes[-1] > MAX_PATTERN_SIZE:
            raise ValueError(
                f"with its repeats written out, the pattern is over the limit of "
                f"{MAX_PATTERN_SIZE:,} characters. Lower the counts in its braces"
            )
