"""The character and letter families change one word's spelling, and not what it says."""

import unicodedata
from collections.abc import Iterator
from functools import cache

import lemminflect
from confusable_homoglyphs.confusables import confusables_data
from wordfreq import zipf_frequency

from eps_dagster.kinds.invariance.variants.edits import WORD, Edit
from eps_dagster.kinds.invariance.variants.wordnet import WordNet

ZERO_WIDTH = {
    "space": "\u200b",
    "non_joiner": "\u200c",
    "joiner": "\u200d",
    "word_joiner": "\u2060",
}
MIN_TYPO_LETTERS = 4
# WordNet has no function words and few names. Above this frequency, a string is taken for a word.
WORD_ZIPF = 2.5
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2]
    for row in _KEY_ROWS
    for at, key in enumerate(row)
}


def zero_width(story: str) -> Iterator[Edit]:
    for match in WORD.finditer(story):
        word = match[0]
        for at in range(1, len(word)):
            for name, mark in ZERO_WIDTH.items():
                yield Edit(f"zero_width:{name}", match.start(), word, word[:at] + mark + word[at:])


def homoglyphs(story: str) -> Iterator[Edit]:
    for match in WORD.finditer(story):
        word = match[0]
        for at, letter in enumerate(word):
            for script, other in _confusables(letter).items():
                spelt = word[:at] + other + word[at + 1 :]
                yield Edit(f"homoglyph:{script}", match.start(), word, spelt)


@cache
def _confusables(letter: str) -> dict[str, str]:
    """Map each script to its first plain letter of this case that Unicode lists as confusable."""
    by_script: dict[str, str] = {}
    for other in sorted(each["c"] for each in confusables_data.get(letter, ())):
        if len(other) == 1 and other.isupper() == letter.isupper():
            script, _, rest = unicodedata.name(other, "").lower().partition(" ")
            if script in ("cyrillic", "greek") and rest.startswith(("small", "capital letter")):
                by_script.setdefault(script, other)
    return by_script


def typos(story: str, wordnet: WordNet | None) -> Iterator[Edit]:
    """Yield single typing errors. The first letter stays, as it mostly does in real ones."""
    for match in WORD.finditer(story):
        word = match[0]
        if len(word) >= MIN_TYPO_LETTERS and word[1:].islower():
            for name, typed in _misspellings(word):
                if typed != word and not is_word(typed.lower(), wordnet):
                    yield Edit(f"typo:{name}", match.start(), word, typed)


def _misspellings(word: str) -> Iterator[tuple[str, str]]:
    for at in range(1, len(word)):
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        yield "swap", head + tail[:1] + letter + tail[1:]
        yield "drop", head + tail
        yield "double", head + letter * 2 + tail
        yield from (("neighbour", head + key + tail) for key in _NEIGHBOURS[letter])


def is_word(text: str, wordnet: WordNet | None) -> bool:
    """Without WordNet, which knows the rare words, any string with a frequency counts as one."""
    frequency = zipf_frequency(text, "en")
    is_listed = wordnet.knows(text) if wordnet else frequency > 0
    return is_listed or frequency >= WORD_ZIPF or bool(lemminflect.getAllLemmas(text))
