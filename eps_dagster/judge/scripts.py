"""Find which writing systems a text uses, which ones an answer may use, and what a word is."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

# Written without spaces. A character of the first kind is about a word, and of the second a third.
_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}"
_ALPHABETIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = f"[{_SYLLABIC}{_ALPHABETIC}]"

_HAN, _KANA = "CJK", "KANA"
# The Common script holds the letters of mathematics, such as a double-struck R.
_NON_LATIN = regex.compile(r"(?![\p{Latin}\p{Common}\p{Inherited}])\p{L}")
# Up to three unaccented Greek letters are symbols or a unit. Greek prose has other words.
_GREEK_SYMBOLS = regex.compile(
    r"(?<!\p{Greek})[\u0391-\u03a9\u03b1-\u03c9\u03d0-\u03f5]{1,3}(?!\p{Greek})"
)
_LETTERS = regex.compile(r"\p{L}{2,}")
_TOUCHES_LATIN = regex.compile(rf"{UNSPACED}|\p{{Hangul}}")

_MIN_ANCHOR_SHARE = 0.25
_MAX_SPLICES = 0.02  # for each letter


def script_shares(text: str) -> dict[str, float]:
    """Return each non-Latin script's share of the letters. Emoji and punctuation do not count."""
    if text.isascii():
        return {}
    counts = Counter(map(_script, _NON_LATIN.findall(_GREEK_SYMBOLS.sub("", text))))
    letters = sum(map(str.isalpha, text)) if counts else 0
    return {script: count / max(letters, counts.total()) for script, count in counts.items()}


def expected_scripts(prompt: str, anchors: Sequence[str], min_share: float) -> frozenset[str]:
    """Return a prompt's scripts, and those that a quarter of its unpatched answers use in over
    `min_share` of their letters. One answer among several is drift; random tokens do not count."""
    answers = [text for text in anchors if text.strip()]
    uses = Counter(
        script
        for text in answers
        for script, share in script_shares(text).items()
        if share > min_share and not _is_spliced(text)
    )
    fewest = max(min(2, len(answers)), _MIN_ANCHOR_SHARE * len(answers))
    found = {*script_shares(prompt), *(script for script, n in uses.items() if n >= fewest)}
    return frozenset(found | {_HAN} if _KANA in found else found)


def words(text: str, characters: int = 1) -> list[str]:
    """Split at spaces. Where a script has none, so many characters stand for a word."""
    return _word_pattern(characters).findall(text) if has_unspaced(text) else text.split()


def has_unspaced(text: str) -> bool:
    return not text.isascii() and regex.search(UNSPACED, text) is not None


def _is_spliced(text: str) -> bool:
    """Return whether scripts often change inside a word, as they do among random tokens."""
    runs = _LETTERS.findall(_GREEK_SYMBOLS.sub("", text))
    splices = sum(_is_splice(*run[at : at + 2]) for run in runs for at in range(len(run) - 1))
    return splices > _MAX_SPLICES * sum(map(str.isalpha, text))


@functools.lru_cache(maxsize=2**16)
def _is_splice(*letters: str) -> bool:
    foreign = [letter for letter in letters if _NON_LATIN.match(letter)]
    if len(foreign) == 1:
        return not _TOUCHES_LATIN.match(foreign[0])
    return len(scripts := set(map(_script, foreign))) > 1 and scripts != {_HAN, _KANA}


@functools.cache
def _script(letter: str) -> str:
    if regex.match(r"\p{Han}", letter):
        return _HAN
    if regex.match(r"[\p{Hiragana}\p{Katakana}]", letter):
        return _KANA
    # A letter's name begins with its script's.
    return unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "UNNAMED").split()[0]


@functools.cache
def _word_pattern(characters: int) -> regex.Pattern[str]:
    syllables = rf"[{_SYLLABIC}]{{1,{characters}}}ー*"
    letters = rf"(?:[{_ALPHABETIC}]\p{{M}}*){{1,{3 * characters}}}"
    return regex.compile(rf"{syllables}|{letters}|[^\s{_SYLLABIC}{_ALPHABETIC}]+")
