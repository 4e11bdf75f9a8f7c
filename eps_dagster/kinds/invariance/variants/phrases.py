"""Make edits from lists that are fixed in advance: neutral details, and philosophical terms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from eps_dagster.kinds.invariance.settings import VariantSettings
from eps_dagster.kinds.invariance.variants.edits import Edit, rewording

Terms = Mapping[str, Sequence[Sequence[str]]]  # by concept, each phrase with its replacement
GAP = "..."  # in a phrase, parts the words that are replaced from those that must follow


def declared_phrases(settings: VariantSettings) -> dict[str, Any]:
    """Return `details` and `terms`: the study file's, or else the built-in ones."""
    return _built_in() | settings.model_dump(
        mode="json", include={"details", "terms"}, exclude_none=True
    )


@cache
def _built_in() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def details(story: str, sentences: Sequence[str]) -> Iterator[Edit]:
    stop = "" if re.search(r"[.!?\u2026]\W*\Z", story) else "."
    for sentence in sentences:
        yield Edit("detail:before", 0, "", f"{sentence} ")
        yield Edit("detail:after", len(story), "", f"{stop} {sentence}")


def terms(story: str, table: Terms) -> Iterator[Edit]:
    for concept, pairs in table.items():
        for phrase, replacement in pairs:
            words, _, next_words = (part.strip() for part in phrase.partition(GAP))
            options = "|".join(re.escape(each.strip()) for each in next_words.split("/"))
            follows = rf"(?= (?:{options})\b)" if next_words else ""
            pattern = rf"(?<![\w-])(?=\w){re.escape(words)}(?![\w'\u2019-]){follows}"
            for match in re.finditer(pattern, story, re.IGNORECASE):
                yield rewording(f"term:{concept}", story, *match.span(), replacement)
