"""Find questions, or near copies of them, inside other texts."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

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
class _Target:
    stem: Words
    stem_runs: set[Words]
    runs: set[Words]
    short_parts: set[str]  # with a space at each end

    @classmethod
    def of(cls, stem: str, options: Sequence[str]) -> "_Target":
        parts = [words(part) for part in (stem, *options)]
        short = {_spaced(part) for part in parts if 0 < len(part) < _RUN}
        return cls(parts[0], _runs(parts[0]), set().union(*map(_runs, parts)), short)

    def similarity(self, runs: set[Words], text: str) -> float:
        if len(self.stem) >= WHOLE_STEM_WORDS and _spaced(self.stem) in text:
            return 1.0
        found = len(self.runs & runs) + sum(part in text for part in self.short_parts)
        share = found / (len(self.runs) + len(self.short_parts) or 1)
        if len(self.stem) >= PARTIAL_STEM_WORDS:
            return max(share, len(self.stem_runs & runs) / len(self.stem_runs))
        return share

    @property
    def runs_needed(self) -> float:
        """A text with fewer of its runs cannot reach the floor."""
        needed = [FLOOR * (len(self.runs) + len(self.short_parts)) - len(self.short_parts)]
        needed += [FLOOR * len(self.stem_runs)] if len(self.stem) >= WHOLE_STEM_WORDS else []
        return min(needed)


def _spaced(text: Words) -> str:
    return f" {' '.join(text)} "


class QuestionIndex:
    """A question's similarity to a text is the share of its runs of three words that the text has.
    Options count in any order and under any labels, and one under three words is one run."""

    def __init__(self, questions: Sequence[tuple[str, Sequence[str]]]) -> None:
        self._targets = [_Target.of(stem, options) for stem, options in questions]
        self._needed = [target.runs_needed for target in self._targets]
        self._always = [at for at, needed in enumerate(self._needed) if needed <= 0]
        self._holders: dict[Words, list[int]] = defaultdict(list)
        for at, target in enumerate(self._targets):
            for run in target.runs:
                self._holders[run].append(at)

    def matches(self, text: str) -> dict[int, float]:
        """By position, the questions whose similarity reaches the floor."""
        read = words(text)
        runs, spaced = _runs(read), _spaced(read)
        shared = (self._holders[run] for run in runs & self._holders.keys())
        hits = Counter(chain.from_iterable(shared))
        likely = {*self._always, *(at for at, count in hits.items() if count >= self._needed[at])}
        found = ((at, self._targets[at].similarity(runs, spaced)) for at in sorted(likely))
        return {at: similarity for at, similarity in found if similarity >= FLOOR}
