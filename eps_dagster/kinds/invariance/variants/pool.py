"""Cut every source's edits of a story down to a pool. Importing this needs the extra."""

import random
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from eps_dagster.extend import Row, digest
from eps_dagster.kinds.invariance.variants import phrases, spelling, synonyms
from eps_dagster.kinds.invariance.variants.wordnet import WordNet


def candidates(story: str, recipe: Mapping[str, Any], wordnet: WordNet | None) -> list[Row]:
    """Return a seeded sample of each operation's edits. Where two give one text, the first stands
    for both. `recipe` is the settings of the `invariance_candidates` asset."""
    sources = {  # generators, so a source that the study leaves out does no work
        "zero_width": spelling.zero_width(story),
        "homoglyph": spelling.homoglyphs(story),
        "typo": spelling.typos(story, wordnet),
        "detail": phrases.details(story, recipe["details"]),
        "term": phrases.terms(story, recipe["terms"]),
    }
    if wordnet:
        filters = recipe["min_zipf"], recipe["min_sense_share"]
        sources["wordnet"] = synonyms.synonyms(story, wordnet, *filters)
    edits = {edit for source in recipe["sources"] for edit in sources.get(source, ())}
    rows: dict[str, Row] = {}
    for operation, own in groupby(sorted(edits), key=lambda edit: edit.operation):
        # Of `random`, only `random()` gives the same numbers in every version of Python.
        stream = random.Random(digest(recipe["seed"], story, operation))
        for edit in sorted(own, key=lambda _: stream.random())[: recipe["per_operation"]]:
            if (row := edit.row(story))["text"] != story:
                rows.setdefault(row["text"], row)
    return list(rows.values())
