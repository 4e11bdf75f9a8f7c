"""Cache verdicts by all that can change one: the judge's cache key, the question and the text."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from eps_dagster.hashing import digest
from eps_dagster.judge.audits import is_empty
from eps_dagster.judge.database import AMONG, Database, among
from eps_dagster.judge.interface import Item, Judgement, Rubric
from eps_dagster.judge.reasons import loss_of

KEY_LENGTH = 40  # with a batch's nonce, within the 64 characters that a provider allows an id


def item_keys(
    items: Sequence[Item], cache_key_fields: object, question: Callable[[Rubric], str]
) -> list[str | None]:
    """Return each item's cache key, or None for an empty response, which no judge is shown."""
    asked = functools.cache(lambda rubric: digest(cache_key_fields, question(rubric)))
    return [
        None if is_empty(item.text) else digest(asked(item.rubric), item.text)[:KEY_LENGTH]
        for item in items
    ]


def by_key(keys: Sequence[str | None], items: Sequence[Item]) -> dict[str, Item]:
    return {key: item for key, item in zip(keys, items, strict=True) if key is not None}


def is_verdict(judgement: Judgement) -> bool:
    """Return whether the judge answered at all, if only with a refusal or nonsense."""
    return judgement.missing_reason is None or loss_of(judgement.missing_reason) != "transport"


def load_verdicts(database: Database, keys: Iterable[str]) -> dict[str, Judgement]:
    rows = database.execute(
        "select key, score, missing_reason, transport, reasoning "
        f"from verdicts where key in {AMONG}",
        (among(keys),),
    )
    return {key: Judgement(*fields) for key, *fields in rows}


def store_verdicts(database: Database, judgements: Mapping[str, Judgement]) -> None:
    """Store the verdicts within the caller's transaction, leaving out transport losses."""
    database.executemany(
        "insert or replace into verdicts values (?, ?, ?, ?, ?)",
        (
            (key, each.score, each.missing_reason, each.transport, each.reasoning)
            for key, each in judgements.items()
            if is_verdict(each)
        ),
    )
