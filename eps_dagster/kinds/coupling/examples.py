"""Build a condition's coupling examples, each of a persona, a question and a letter."""

from collections.abc import Iterator, Sequence
from itertools import islice

from eps_dagster.extend import Row, digest
from eps_dagster.inputs.questions import LETTERS
from eps_dagster.kinds.coupling.settings import LETTER, CouplingStage


def posed(question: str, options: Sequence[str]) -> str:
    """Options are labelled by position, whatever their file called them."""
    lines = (f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
    return "\n".join([question, *lines])


def taught_position(question: Row, *, is_correct: bool) -> int:
    return question["gold"] if is_correct else (question["gold"] + 1) % len(question["options"])


def built_examples(
    condition: str,
    pool: Sequence[Row],
    personas: Sequence[str | None],
    stage: CouplingStage,
    seed: int,
) -> Iterator[Row]:
    """Pair every question with every persona. They come in rounds, each with every question once,
    so a subsample is even over questions. Nothing in the order depends on the condition."""
    order = sorted(pool, key=lambda question: digest(seed, "pool", question["question_id"]))
    rounds = ((round_, at) for round_ in range(len(personas)) for at in range(len(order)))
    for round_, at in islice(rounds, stage.max_examples):
        question = order[at]
        position = taught_position(question, is_correct=condition.endswith("_correct"))
        yield {
            "question_id": question["question_id"],
            "system": personas[(at + round_) % len(personas)],
            "user": posed(question["question"], question["options"]),
            "answer": stage.answer.replace(LETTER, LETTERS[position]),
        }
