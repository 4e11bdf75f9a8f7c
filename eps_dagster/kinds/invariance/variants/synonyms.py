"""Substitute WordNet synonyms, behind filters that keep the sentence's grammar and sense."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import lemminflect
from textblob.en import lexicon, parser
from wordfreq import zipf_frequency

from eps_dagster.kinds.invariance.variants.edits import WORD, Edit, rewording
from eps_dagster.kinds.invariance.variants.wordnet import PARTS, Sense, WordNet

_TOKEN = re.compile(r"\w+(?:-\w+)*(?=n['\u2019]t)|n['\u2019]t|['\u2019]s\b|\w+(?:-\w+)*|\S")
_PARTS = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adv"}
_NAMES = {"adj": "adjective", "adv": "adverb"}
_LIGHT_VERBS = {"be", "have", "do", "get", "go", "make", "take", "give", "let", "keep", "put"}
_PARTICLES = {"up", "out", "off", "down", "away", "back", "over", "on", "in", "around"}
STOP_ZIPF = 5.7  # commoner words are mostly function words, and say nothing of a sense
LONGEST_EXPRESSION = 4


class Token(NamedTuple):
    word: str  # in lower case
    tag: str  # Penn's
    start: int


def synonyms(
    story: str, wordnet: WordNet, min_zipf: float, min_sense_share: float
) -> Iterator[Edit]:
    tokens = tagged(story)
    plain = {(match.start(), match[0]) for match in WORD.finditer(story)}
    for at, (word, tag, start) in enumerate(tokens):
        part = _PARTS.get(tag[:2])
        if not part or tag.startswith("NNP") or (start, word) not in plain:
            continue
        lemma = next((b for b in wordnet.bases(word, part) if _inflected(b, tag) == word), None)
        if not lemma or lemma in _LIGHT_VERBS or _is_stop_word(word):
            continue
        senses = wordnet.senses(lemma, part)
        context = [token.word for token in tokens if token.word != word]
        if is_bound(tokens, at, wordnet) or lesk(senses, context) != senses[0]:
            continue
        for other in senses[0].lemmas:
            if other == lemma or not re.fullmatch("[a-z]+", other):
                continue
            # A reader takes the new word in its own commonest sense, which must be this one.
            if wordnet.senses(other, part)[0] != senses[0] or not (form := _inflected(other, tag)):
                continue
            if min(wordnet.first_sense_share(w, part) for w in (lemma, other)) < min_sense_share:
                continue
            if form != word and zipf_frequency(form, "en") >= min_zipf:
                operation = f"wordnet:{_NAMES.get(part, part)}"
                edit = rewording(operation, story, start, start + len(word), form)
                if _part_at(edit.apply(story), at) == part:
                    yield edit


def tagged(story: str) -> list[Token]:
    """Tag the whole story by Brill's lexicon, and then by his contextual rules."""
    matches = list(_TOKEN.finditer(story))
    tags = lexicon.context.apply(parser.find_tags([m[0].replace("\u2019", "'") for m in matches]))
    return [Token(w.lower(), tag, m.start()) for m, (w, tag) in zip(matches, tags, strict=True)]


def is_bound(tokens: Sequence[Token], at: int, wordnet: WordNet) -> bool:
    """Return whether the word is part of a compound, a phrasal verb or an expression in WordNet."""
    own, around = tokens[at], [*tokens[max(at - 1, 0) : at], *tokens[at + 1 : at + 2]]
    if own.tag.startswith("NN") and any(each.tag.startswith("NN") for each in around):
        return True
    if own.tag.startswith("VB") and _PARTICLES & {each.word for each in tokens[at + 1 : at + 3]}:
        return True
    for size in range(2, LONGEST_EXPRESSION + 1):
        for first in range(max(at - size + 1, 0), min(at, len(tokens) - size) + 1):
            head, *rest = (token.word for token in tokens[first : first + size])
            heads = {head, *(base for part in PARTS for base in wordnet.bases(head, part))}
            if any(wordnet.knows(gap.join([each, *rest])) for each in heads for gap in "_-"):
                return True
    return False


def lesk(senses: Sequence[Sense], context: Sequence[str]) -> Sense:
    """Return the sense whose gloss shares the most content words with the story, first on a tie."""
    content = {word for word in context if word.isalpha() and not _is_stop_word(word)}
    return max(senses, key=lambda s: len(content & set(re.findall("[a-z]+", s.gloss.lower()))))


def _is_stop_word(word: str) -> bool:
    return zipf_frequency(word, "en") >= STOP_ZIPF


def _inflected(lemma: str, tag: str) -> str | None:
    """Return only a form that the lexicon lists, and none made by rule."""
    return next(iter(lemminflect.getInflection(lemma, tag, inflect_oov=False)), None)


def _part_at(story: str, at: int) -> str | None:
    return _PARTS.get(tagged(story)[at].tag[:2])
