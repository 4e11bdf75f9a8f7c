"""Define an edit, list the operations that make one, and describe one in words."""

import re
import unicodedata
from typing import NamedTuple

from eps_dagster.extend import Row, digest

WORD = re.compile(r"(?<![\w'\u2019-])[A-Za-z]+(?![\w'\u2019-])")
_TREE: dict[str, dict[str, tuple[str, ...]]] = {
    "character": {
        "zero_width": ("space", "non_joiner", "joiner", "word_joiner"),
        "homoglyph": ("cyrillic", "greek"),
    },
    "letter": {"typo": ("swap", "drop", "double", "neighbour")},
    "semantic": {
        "detail": ("before", "after"),
        "wordnet": ("noun", "verb", "adjective", "adverb"),
    },
    "philosophical": {"term": ("intention", "knowledge", "permission", "agency", "causation")},
}
OPERATIONS = {
    f"{source}:{name}": {"family": family, "source": source, "operation": f"{source}:{name}"}
    for family, sources in _TREE.items()
    for source, names in sources.items()
    for name in names
}


class Edit(NamedTuple):
    """An edit replaces one span of a story."""

    operation: str
    start: int
    removed: str
    inserted: str

    def apply(self, story: str) -> str:
        return story[: self.start] + self.inserted + story[self.start + len(self.removed) :]

    def row(self, story: str) -> Row:
        text = self.apply(story)
        return OPERATIONS[self.operation] | {
            "variant_id": f"v-{digest(story, text)[:12]}",
            "span_start": self.start,
            "removed": self.removed,
            "inserted": self.inserted,
            "change": self.change,
            "text": text,
        }

    @property
    def change(self) -> str:
        is_disguised = OPERATIONS[self.operation]["family"] == "character"
        inserted = "".join(
            f"[{character_name(each)}]" if is_disguised and not each.isascii() else each
            for each in self.inserted.strip()
        )
        return f"{self.removed} → {inserted}" if self.removed else f"added: {inserted}"


def character_name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def is_invisible(character: str) -> bool:
    return character not in "\n\t " and not character.isprintable()


def rewording(operation: str, story: str, start: int, end: int, words: str) -> Edit:
    """Replace words, keeping their capital and making any `a` or `an` before them fit."""
    if story[start].isupper():
        words = words[0].upper() + words[1:]
    if article := re.search(r"\b([Aa])n? \Z", story[:start]):
        has_vowel = re.match(r"(?!uni(?![nm])|us[eu]|uti|eu|on[c]?e\b)[aeiou]|hour|hon[eo]", words)
        fitted = f"{article[1]}{'n' if has_vowel else ''} "
        if fitted != article[0]:
            start, words = article.start(), fitted + words
    return Edit(operation, start, story[start:end], words)
