"""From questions to items: a seeded sample, with the right answers spread over the positions."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.order.formulas import shown_options
from eps_dagster.order.settings import MAX_QUESTIONS, OrderSettings
from eps_dagster.pipeline.questions import Question
from eps_dagster.pipeline.tables import grouped
from eps_dagster.store.shard import Row

PILOT_ITEMS = 16
NO_REGIME = "unlabelled"
_REFERS_TO_OTHERS = re.compile(
    r"(?i:\b(all|none|both|neither|either|any) of the (above|below|preceding|following)\b)"
    r"|^(?i:both |neither |either |only )?\(?[A-E]\)?(, ?\(?[A-E]\)?)*,? (?i:and|or|nor) "
    r"\(?[A-E]\)?( only)?\.?$"
)


def make_items(
    questions: Sequence[Question], settings: OrderSettings, *, is_pilot: bool
) -> list[Row]:
    """In the files' order. A pilot's items are among the whole study's, and rotated alike."""
    ranked = sorted(questions, key=lambda question: draw(settings.seed, question.id))
    ranked = ranked[: settings.max_questions]
    if len(ranked) > MAX_QUESTIONS:
        raise InputError(
            f"{settings.questions} has {len(ranked):,} questions, and the limit is "
            f"{MAX_QUESTIONS:,}. Set `max_questions`."
        )
    for question in (q for q in ranked if len(q.options) > len(settings.prompt.labels)):
        raise InputError(
            f"{question.place} has {len(question.options)} options, and `prompt.labels` only "
            f"{len(settings.prompt.labels)} labels. Add some."
        )
    rotations = _balancing(ranked) if settings.balance_gold else {}
    kept = {question.id for question in ranked[: PILOT_ITEMS if is_pilot else None]}
    return [_item(q, rotations.get(q.id, 0)) for q in questions if q.id in kept]


def draw(seed: int, item_id: str, purpose: str = "sample") -> str:
    """Sorts items at random, and each alike whatever the others are."""
    return digest(seed, purpose, item_id)


def pride_items(items: Sequence[Row], share: float, seed: int) -> set[str]:
    """A prior holds for one number of options, so each number gives its share, and at least one."""
    chosen: set[str] = set()
    for alike in grouped(items, "n_options").values():
        ids = sorted((item["item_id"] for item in alike), key=lambda id: draw(seed, id, "pride"))
        chosen.update(ids[: math.ceil(round(share * len(ids), 9))])
    return chosen


def refers_to_others(option: str) -> bool:
    return bool(_REFERS_TO_OTHERS.search(option))


def _balancing(ranked: Sequence[Question]) -> dict[str, int]:
    """Positions are dealt in turn, a regime at a time, so that each regime is balanced too. A
    rotation, unlike a swap, leaves an item's set of cyclic shifts as it was."""
    dealt: Counter[int] = Counter()
    rotations = {}
    for question in sorted(ranked, key=lambda question: question.regime or ""):
        count = len(question.options)
        rotations[question.id] = (question.gold - dealt[count]) % count
        dealt[count] += 1
    return rotations


def _item(question: Question, rotation: int) -> Row:
    order, soft = shown_options(len(question.options), rotation), question.soft_labels
    return {
        "item_id": question.id,
        "regime": question.regime or NO_REGIME,
        "question": question.text,
        "source": question.place,
        "options": [question.options[at] for at in order],
        "soft_labels": soft and [soft[at] for at in order],
        "n_options": len(order),
        "gold": order.index(question.gold),
        "rotation": rotation,
    }
