"""Parse a user's YAML, within limits, into nodes that keep their lines and their text as typed."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

from eps_dagster.errors import InputError

MAX_MEGABYTES = 8
MAX_DEPTH = 50
# These count aliases as written out, since with them a short file can stand for billions.
MAX_VALUES, MAX_CHARACTERS = 200_000, 32_000_000
_MAX_REMEMBERED = 100_000  # characters
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "It has a no-break space, as text pasted from a web page may. Type the space again.",
    "```": "Remove the Markdown fence.",
    ":\\": "Put a Windows path in single quotes.",
}


def read_nodes(path: Path) -> yaml.Node | None:
    """Readers of the same text may share the nodes, so none may change them."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise InputError(f"{path} is over the limit of {MAX_MEGABYTES} MB for YAML.")
        text = path.read_text(encoding="utf-8-sig")
        return (_remembered if len(text) <= _MAX_REMEMBERED else _composed)(path, text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_fault(path, text, error)) from error
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _composed(path: Path, text: str) -> yaml.Node | None:
    _require_within_limits(path, text)
    return yaml.compose(text, yaml.CSafeLoader)


# Finding a study reads every study file and every preset, twice.
_remembered = lru_cache(maxsize=128)(_composed)


@dataclass
class _Extent:
    anchor: str | None = None
    values: int = 1
    characters: int = 0
    depth: int = 0


def _require_within_limits(path: Path, text: str) -> None:
    """Check the parser's events, so that nothing too large or too deep is ever built."""
    anchored: dict[str | None, _Extent] = {}
    unclosed = [_Extent()]
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_Extent(event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent | yaml.NodeEvent):
            if isinstance(event, yaml.AliasEvent):
                if any(each.anchor == event.anchor for each in unclosed):
                    raise InputError(f"{path}: the alias `{event.anchor}` refers to itself.")
                ended = anchored.get(event.anchor, _Extent())
            elif isinstance(event, yaml.ScalarEvent):
                ended = _Extent(event.anchor, characters=len(event.value))
            else:
                ended = unclosed.pop()
            anchored[ended.anchor] = ended
            unclosed[-1].values += ended.values
            unclosed[-1].characters += ended.characters
            unclosed[-1].depth = max(unclosed[-1].depth, ended.depth + 1)
        if len(unclosed) - 2 + unclosed[-1].depth > MAX_DEPTH:
            raise InputError(f"{path} nests more than {MAX_DEPTH} levels deep.")
        if unclosed[-1].values > MAX_VALUES or unclosed[-1].characters > MAX_CHARACTERS:
            raise InputError(
                f"{path} expands to more than {MAX_VALUES:,} keys and values or "
                f"{MAX_CHARACTERS:,} characters. Put long lists of text in a table."
            )


def _syntax_fault(path: Path, text: str, error: yaml.MarkedYAMLError) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    # The parser often notices a fault on the line after it.
    lines = text.split("\n")[max(number - 1, 0) : number + 1]
    hints = [hint for mark, hint in _HINTS.items() if any(mark in line for line in lines)]
    if "mapping values" in str(error.problem) and not hints:
        hints.append("Check the indentation, and put text that holds a colon in quotes.")
    begun = error.context_mark.line if error.context_mark else number
    where = f", {error.context} from line {begun + 1}" if begun != number else ""
    return " ".join([f"{path}, line {number + 1} cannot be read: {error.problem}{where}.", *hints])
