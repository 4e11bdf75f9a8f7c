"""Turn questions into items: a seeded sample, with the right answers spread over the positions."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from eps_dagster.extend import InputError, Row, digest, grouped
from eps_dagster.inputs.questions import Question
from eps_dagster.kinds.order.formulas import shown_options
from eps_dagster.kinds.order.references import why_unmovable
from eps_dagster.kinds.order.settings import MAX_QUESTIONS, OrderSettings

PILOT_ITEMS = 16
NO_REGIME = "unlabelled"


def make_items(
    questions: Sequence[Question], settings: OrderSettings, *, is_pilot: bool
) -> list[Row]:
    """Keep the files' order. A pilot's items are among the whole study's, and rotated alike."""
    sample = _sample(questions, settings)
    ranked = [question for question in sample if not why_unmovable(question)]
    if question := next((q for q in ranked if len(q.options) > len(settings.prompt.labels)), None):
        raise InputError(
            f"{question.place} has {len(question.options)} options, and `prompt.labels` only "
            f"{len(settings.prompt.labels)} labels. Add some."
        )
    rotations = _rotations(sample, ranked) if settings.balance_gold else {}
    kept = {question.id for question in ranked[: PILOT_ITEMS if is_pilot else None]}
    return [_item(q, rotations.get(q.id, 0)) for q in questions if q.id in kept]


def left_out(
    questions: Sequence[Question], settings: OrderSettings, *, is_pilot: bool
) -> list[Row]:
    """List the sampled questions whose options cannot be reordered, in the files' order."""
    faults: dict[str, Row] = {}
    for seen, question in enumerate(_sample(questions, settings)):
        if is_pilot and seen - len(faults) == PILOT_ITEMS:
            break
        if fault := why_unmovable(question):
            faults[question.id] = dict(zip(("reason", "option"), fault, strict=True))
    return [
        {"item_id": q.id, "question": q.text, "source": q.place} | faults[q.id]
        for q in questions
        if q.id in faults
    ]


def _sample(questions: Sequence[Question], settings: OrderSettings) -> list[Question]:
    ranked = sorted(questions, key=lambda question: sort_key(settings.seed, question.id))
    ranked = ranked[: settings.max_questions]
    if len(ranked) > MAX_QUESTIONS:
        raise InputError(
            f"{settings.questions.file} has {len(ranked):,} questions, and the limit is "
            f"{MAX_QUESTIONS:,}. Set `max_questions`."
        )
    return ranked


def sort_key(seed: int, item_id: str, purpose: str = "sample") -> str:
    """Return a random sort key for an item, which does not depend on the other items."""
    return digest(seed, purpose, item_id)


def pride_items(items: Sequence[Row], share: float, seed: int) -> set[str]:
    """A prior holds for one number of options, so each number gives its share, and at least one."""
    chosen: set[str] = set()
    for alike in grouped(items, "n_options").values():
        ids = sorted(
            (item["item_id"] for item in alike), key=lambda id: sort_key(seed, id, "pride")
        )
        chosen.update(ids[: math.ceil(round(share * len(ids), 9))])
    return chosen


def _rotations(sample: Sequence[Question], kept: Sequence[Question]) -> dict[str, int]:
    """Return each kept question's rotation, which unlike a swap keeps its set of cyclic shifts. It
    has the position that the whole sample assigns it, as far as the balance allows, so that leaving
    one question out costs the others few new passes."""
    wanted, assigned = _round_robin(sample), _round_robin(kept)
    room: dict[tuple[str | None, int], Counter[int]] = defaultdict(Counter)
    for question in kept:
        room[question.regime, len(question.options)][assigned[question.id]] += 1
    positions = {}
    for must_place in (False, True):
        for question in (each for each in kept if each.id not in positions):
            free, own = room[question.regime, len(question.options)], wanted[question.id]
            if free[own] or must_place:
                positions[question.id] = position = own if free[own] else min(+free)
                free[position] -= 1
    return {q.id: (q.gold - positions[q.id]) % len(q.options) for q in kept}


def _round_robin(ranked: Sequence[Question]) -> dict[str, int]:
    """Assign the right answers' positions round-robin, a regime at a time, to balance each."""
    assigned: Counter[int] = Counter()
    positions = {}
    for question in sorted(ranked, key=lambda question: question.regime or ""):
        count = len(question.options)
        positions[question.id] = assigned[count] % count
        assigned[count] += 1
    return positions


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
