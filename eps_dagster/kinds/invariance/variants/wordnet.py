"""Read WordNet 3 from its own database files. NLTK's reader cannot open Debian's copy of them."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from eps_dagster.errors import InputError

SYSTEM_FOLDER = Path("/usr/share/wordnet")
NO_WORDNET = "WordNet was not found"
HOW_TO_GET = (
    "Install it with `sudo apt-get install wordnet-base`, or set `wordnet:` to the `dict` folder "
    "of WordNet 3."
)
PARTS = ("noun", "verb", "adj", "adv")
_COUNTS = "cntlist.rev"  # how often each sense was tagged in SemCor
FILES = [*(name for p in PARTS for name in (f"index.{p}", f"data.{p}", f"{p}.exc")), _COUNTS]
_KEY_PARTS = dict(zip("12345", (*PARTS, "adj"), strict=True))  # 5 is a satellite adjective
# Morphy's rules: an ending, and what the base form has in its place.
_ENDINGS = {
    "noun": "s> ses>s xes>x zes>z ches>ch shes>sh men>man ies>y",
    "verb": "s> ies>y es>e es> ed>e ed> ing>e ing>",
    "adj": "er> est> er>e est>e",
    "adv": "",
}
_RULES = {part: [rule.split(">") for rule in rules.split()] for part, rules in _ENDINGS.items()}


class Sense(NamedTuple):
    lemmas: tuple[str, ...]
    gloss: str  # with its examples


class WordNet:
    """A lemma of several words has `_` between them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data = {part: (folder / f"data.{part}").read_bytes() for part in PARTS}
        self._index = {part: self._lines(f"index.{part}") for part in PARTS}
        self._irregular = {part: self._lines(f"{part}.exc") for part in PARTS}
        self._uses: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for key, rest in self._lines(_COUNTS).items():
            (lemma, _, place), (sense, count) = key.partition("%"), rest.split()
            self._uses[lemma, _KEY_PARTS[place[0]]][sense] += int(count)

    def bases(self, word: str, part: str) -> list[str]:
        regular = [
            word.removesuffix(end) + base for end, base in _RULES[part] if word.endswith(end)
        ]
        forms = [word, *self._irregular[part].get(word, "").split(), *regular]
        return [form for form in dict.fromkeys(forms) if form in self._index[part]]

    def knows(self, word: str) -> bool:
        """Return whether WordNet has the word, in any inflection."""
        return any(self.bases(word, part) for part in PARTS)

    def senses(self, lemma: str, part: str) -> list[Sense]:
        """List the lemma's senses, the commonest first."""
        if not (fields := self._index[part].get(lemma, "").split()):
            return []
        return [self._sense(offset, part) for offset in fields[-int(fields[1]) :]]

    def first_sense_share(self, lemma: str, part: str) -> float:
        """Return its share of the tagged uses. If none was tagged, the senses count equally."""
        uses = self._uses[lemma, part]
        return uses["1"] / uses.total() if uses else 1 / len(self.senses(lemma, part))

    def _sense(self, offset: str, part: str) -> Sense:
        data, start = self._data[part], int(offset)
        if not data.startswith(offset.encode(), start):
            raise InputError(f"data.{part} in {self._folder} does not fit its index. {HOW_TO_GET}")
        head, _, gloss = data[start : data.find(b"\n", start)].decode().partition("|")
        fields = head.split()
        lemmas = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
        return Sense(tuple(re.sub(r"\(\w+\)$", "", each) for each in lemmas), gloss.strip())

    def _lines(self, name: str) -> dict[str, str]:
        """Index a file's lines by their first word. The licence's lines begin with a space."""
        lines = (self._folder / name).read_text(encoding="utf-8").splitlines()
        return {word: rest for word, _, rest in (line.partition(" ") for line in lines) if word}
