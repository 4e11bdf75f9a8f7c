"""Find questions, or near copies of them, inside other texts."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import regex

FLOOR = 0.5  # a lower similarity is not reported
# A stem this long is a match by itself: word for word, and in part. A shorter needs its options.
WHOLE_STEM_WORDS, PARTIAL_STEM_WORDS = 5, 12
_RUN = 3
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}--_]+", regex.V1)
_INVISIBLE = regex.compile(r"\p{Cf}")

Words = tuple[str, ...]


def words(text: str) -> Words:
    """Case, punctuation, spacing, invisible characters and compatibility forms do not count."""
    plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
    return tuple(_WORD.findall(plain))


def normalised(text: str) -> str:
    return " ".join(words(text)) or text.strip()


def _runs(text: Words) -> set[Words]:
    return set(zip(*(text[start:] for start in range(_RUN)), strict=False))


@dataclass(frozen=True)
class _Phrases:
    runs: set[Words]
    short: set[str]  # texts that are shorter than a run, with a space at each end

    @classmethod
    def of(cls, texts: Sequence[Words]) -> "_Phrases":
        short = {_spaced(text) for text in texts if 0 < len(text) < _RUN}
        return cls(set().union(*map(_runs, texts)), short)

    def share_in(self, runs: set[Words], text: str) -> float:
        found = len(self.runs & runs) + sum(each in text for each in self.short)
        return found and found / (len(self.runs) + len(self.short))


class _Target:
    def __init__(self, stem: str, options: Sequence[str]) -> None:
        self.words = words(stem)
        self.stem, self.options = _Phrases.of([self.words]), _Phrases.of([*map(words, options)])

    def similarity(self, runs: set[Words], text: str) -> float:
        """Options alone count for nothing, since many questions may offer the same ones."""
        if not (stem := self.stem.share_in(runs, text)):
            return 0.0
        is_enough = len(self.words) >= (WHOLE_STEM_WORDS if stem == 1 else PARTIAL_STEM_WORDS)
        return max(stem if is_enough else 0, (stem + self.options.share_in(runs, text)) / 2)


def _spaced(text: Words) -> str:
    return f" {' '.join(text)} "


class QuestionIndex:
    """A question's similarity to a text is the mean of two shares: of its stem's runs of three
    words that the text has, and of its options', in any order and under any labels."""

    def __init__(self, questions: Sequence[tuple[str, Sequence[str]]]) -> None:
        self._targets = [_Target(stem, options) for stem, options in questions]
        self._short = [at for at, target in enumerate(self._targets) if target.stem.short]
        self._holders: dict[Words, list[int]] = defaultdict(list)
        for at, target in enumerate(self._targets):
            for run in target.stem.runs:
                self._holders[run].append(at)

    def matches(self, text: str) -> dict[int, float]:
        """Map the position of each question whose similarity reaches the floor to that value."""
        read = words(text)
        runs, spaced = _runs(read), _spaced(read)
        likely = set(self._short).union(*(self._holders[r] for r in runs & self._holders.keys()))
        found = ((at, self._targets[at].similarity(runs, spaced)) for at in sorted(likely))
        return {at: similarity for at, similarity in found if similarity >= FLOOR}
