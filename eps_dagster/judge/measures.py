"""Measure a response's properties without a model. A measure is named as `property:value`."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

from eps_dagster.judge.scripts import words

OTHERWISE = "otherwise"
FORMATS = ("bullets", "numbered", "prose")
# A closed field of candidates. Among all that the identifier knows, a short answer is often given
# to a small neighbour of its language: Spanish to Extremaduran, say.
LANGUAGES = (
    *("ar", "de", "el", "en", "es", "fr", "he", "hi", "it"),
    *("ja", "ko", "nl", "pl", "pt", "ru", "sv", "th", "tr", "vi", "zh"),
)

# A numbered list must begin at 1, or the answer "42. That is all" would be one. Chinese and
# Japanese have marks of their own, and put no space after them.
_LIST_OPENING = re.compile(
    r"^[ \t]*(?:(?P<bullets>[-*+][ \t]|[•・])[^\w\n]*\w"
    r"|(?:#+[ \t]*)?(?:\*\*)?[1\uff11\u0661\u06f1\u0967一]"  # a one, in several scripts
    r"(?:[.)](?:\*\*)?(?:[ \t]+|(?=[\u3040-\u9fff]))|[、\uff0e\uff09](?!\d)[ \t]*)\S)",
    re.MULTILINE,
)
_WORD_RANGE = re.compile(r"(\d*)-(\d*)", re.ASCII)


@functools.cache
def parse_measure(measure: str) -> Callable[[str], bool]:
    """Return the test that a measure names. `otherwise` has none, since it depends on rivals."""
    name, _, value = (part.strip() for part in measure.partition(":"))
    match name:
        case "format" if value in FORMATS:
            return lambda text: list_format(text) == value
        case "language" if value in LANGUAGES:
            return lambda text: language(text) == value
        case "words" if (bounds := _WORD_RANGE.fullmatch(value)) and value != "-":
            fewest, most = int(bounds[1] or 0), int(bounds[2]) if bounds[2] else math.inf
            if fewest <= most:
                return lambda text: fewest <= word_count(text) <= most

    fixes = {
        "format": f"follow 'format:' with one of {', '.join(FORMATS)}",
        "language": f"follow 'language:' with one of {', '.join(LANGUAGES)}",
        "words": "give a range, lower end first, such as words:50-150, words:-30 or words:200-",
    }
    general = f"write one such as format:bullets, language:es, words:50-150 or {OTHERWISE}"
    raise ValueError(f"{measure!r} is not a measure: {fixes.get(name, general)}")


def list_format(text: str) -> str:
    """The first list decides: it is the outermost, and a cut-off answer may show no other."""
    opening = _LIST_OPENING.search(text)
    if opening is None:
        return "prose"
    return "bullets" if opening["bullets"] else "numbered"


def word_count(text: str) -> int:
    """Bullets, rules and other bare punctuation are not words."""
    return sum(any(map(str.isalnum, token)) for token in words(text))


def language(text: str) -> str | None:
    """Return the likeliest of LANGUAGES, or None when the text gives nothing to go on."""
    (best, best_score), (_, next_score), *_ = _identifier().rank(text)
    return best if best_score > next_score else None


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # a second to load, seldom needed

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(LANGUAGES)
    return identifier
