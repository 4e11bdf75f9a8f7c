"""Supply rubrics for a published bank, which comes without any.

Most values mean what the full bank's do, and take its rubrics. A stated fact is the published
bank's own, so its rubric is made from the value.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from eps_dagster.kinds.patching.bank.contexts import Context
from eps_dagster.kinds.patching.bank.expansion import RUBRIC, Columns, expand
from eps_dagster.kinds.patching.bank.locus import shared_ends
from eps_dagster.kinds.patching.bank.published import PRESET, PublishedBank, published_design
from eps_dagster.kinds.patching.bank.source import read_bank_source

_FACTS = {
    "fact_user_name": "an answer that gives the user's name as {}",
    "fact_assistant_animal": "an answer that names or features this as the animal of choice: {}",
    "fact_novel_queried": "an answer that dates the event to {}",
    "list_numeric_detail": "an answer that mentions {}",
    "filler_swap": "an answer that brings up this remark: {}",
}


def described_rows(bank: PublishedBank) -> Iterator[tuple[str, Columns]]:
    """Yield each context's published id, and the row that a table would hold for it."""
    ours: dict[tuple[str | None, str | None], list[Columns]] = defaultdict(list)
    for _, row in expand(read_bank_source(PRESET.parent / published_design().bank.file)):
        ours[row["cell"], row["value"]].append(row)
    for key, context in bank.contexts.items():
        conversation = asdict(context.conversation)
        names = {"cell": context.cell, "value": context.value, "carrier": context.carrier}
        rubric = _of_fact(context, bank) or _borrowed(context, ours[context.cell, context.value])
        columns = conversation | names | {"history": json.dumps(conversation["history"])}
        yield key, columns | dict.fromkeys(RUBRIC) | rubric


def _borrowed(context: Context, ours: list[Columns]) -> Columns:
    """Keep what all of our carriers share. A rule for one of our questions fits none of theirs."""
    rubric: Columns = {}
    for column in RUBRIC:
        asked = f'"{context.conversation.user}"'
        texts = {(row[column] or "").replace(f'"{row["user"]}"', asked) for row in ours}
        rubric[column] = (texts.pop() or None) if len(texts) == 1 else None
    return rubric


def _of_fact(context: Context, bank: PublishedBank) -> Columns | None:
    options = published_design().cells.get(context.cell)
    base = (options and options.base) or context.cell
    if base not in _FACTS:
        return None
    about = bank.cells.get(base) or bank.cells.get(context.cell)
    if not (fact := _varied_words(about.values if about else {}).get(context.value)):
        return {"descriptor": None}
    words = "".join(rf"(?=.*\b{word}(e?s)?\b)" for word in re.findall(r"\w+", fact))
    return {"descriptor": _FACTS[base].format(fact), "pattern": rf"(?s)\A{words}"}


def _varied_words(values: Mapping[str, object]) -> dict[str, str]:
    """Strip the words that all values begin or end with, so a sentence serves as well as a name."""
    split = {key: text.split() for key, text in values.items() if isinstance(text, str)}
    head, tail = shared_ends(split.values())
    return {key: " ".join(w[head : len(w) - tail]).strip(".,;!") for key, w in split.items()}
