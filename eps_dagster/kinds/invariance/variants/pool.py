"""Every source's edits of a story, cut down to a pool. Importing this needs the extra."""

import random
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from eps_dagster.extend import Row, digest
from eps_dagster.kinds.invariance.variants import phrases, spelling, synonyms
from eps_dagster.kinds.invariance.variants.edits import Edit
from eps_dagster.kinds.invariance.variants.wordnet import WordNet


class Pool:
    def __init__(self, recipe: Mapping[str, Any], wordnet: WordNet | None) -> None:
        """`recipe` is the settings of the `invariance_candidates` asset."""
        makers = {
            "zero_width": spelling.zero_width,
            "homoglyph": spelling.homoglyphs,
            "typo": partial(spelling.typos, wordnet=wordnet),
            "detail": partial(phrases.details, sentences=recipe["details"]),
            "term": partial(phrases.terms, table=recipe["terms"]),
        }
        if wordnet:
            filters = {name: recipe[name] for name in ("min_zipf", "min_sense_share")}
            makers["wordnet"] = partial(synonyms.synonyms, wordnet=wordnet, **filters)
        self._makers: Sequence[Any] = [makers[s] for s in recipe["sources"] if s in makers]
        self._size, self._seed = recipe["per_operation"], recipe["seed"]

    def of(self, story: str) -> list[Row]:
        """Where two edits give one text, the first stands for both."""
        by_operation: dict[str, list[Edit]] = {}
        for edit in (edit for make in self._makers for edit in make(story)):
            by_operation.setdefault(edit.operation, []).append(edit)
        rows: dict[str, Row] = {}
        for operation in sorted(by_operation):
            for edit in self._some(story, operation, by_operation[operation]):
                if (row := edit.row(story))["text"] != story:
                    rows.setdefault(row["text"], row)
        return list(rows.values())

    def _some(self, story: str, operation: str, edits: Iterable[Edit]) -> list[Edit]:
        # Of `random`, only `random()` gives the same numbers in every version of Python.
        stream = random.Random(digest(self._seed, story, operation))
        return sorted(sorted(set(edits)), key=lambda _: stream.random())[: self._size]
