"""Each check rules out one confound, on the very data that the model is trained on."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from eps_dagster.extend import Finding, GateSettings, Job, Row, Shard, extended, no_offenders
from eps_dagster.kinds.coupling.names import CONTROL, HELD_OUT
from eps_dagster.kinds.coupling.overlap import QuestionIndex, normalised
from eps_dagster.kinds.coupling.settings import LengthGate, OverlapGate
from eps_dagster.kinds.coupling.tables import SQL

OVERLAP = extended(SQL.schema("coupling_overlap"), "question")
EXCERPT_CHARACTERS = 400
_LETTER = re.compile(r"\b[A-Z]\b")


class OverlapScan:
    """A scan keeps, for each held-out question, the training text that is most like it."""

    def __init__(self, source: str, questions: Sequence[Row]) -> None:
        held_out = [question for question in questions if question["split"] == HELD_OUT]
        self.index = QuestionIndex([(each["question"], each["options"]) for each in held_out])
        self.rows: list[Row] = [
            {"source": source, "question_id": each["question_id"], "question": each["question"]}
            for each in held_out
        ]

    def note(self, matches: dict[int, float], place: str, text: str) -> None:
        for at, similarity in matches.items():
            if similarity > self.rows[at].get("similarity", 0):
                excerpt = text[:EXCERPT_CHARACTERS]
                self.rows[at] |= {"similarity": similarity, "place": place, "excerpt": excerpt}


def no_overlap(shard: Shard, job: Job, settings: OverlapGate) -> Finding:
    """No held-out question, nor a near copy of one, is in what the model is trained on."""
    rows = shard.rows("overlap")
    found = [row for row in rows if (row["similarity"] or 0) > settings.max_similarity]
    fault = "held-out questions are in this training data"
    if found:
        fault += f", such as at {found[0]['place']}. Remove those rows"
        fault += "." if "examples" in shard.files else ", or set the stage's `drop_overlap: true`."
    return no_offenders(found, len(rows), fault)


def answer_format(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """But for its letter, every answer of every condition is the same text."""
    examples = _examples(job)
    forms = [_LETTER.sub("X", example["answer"]) for example in examples]
    usual = Counter(forms).most_common(1)[0][0]
    odd = [_shown(each) for each, form in zip(examples, forms, strict=True) if form != usual]
    return no_offenders(odd, len(examples), f"answers do not have the form {usual[:60]!r}")


def answer_length(shard: Shard, job: Job, settings: LengthGate) -> Finding:
    """Every answer of every condition is as many tokens long."""
    examples = _examples(job)
    limit = min(each["n_answer_tokens"] for each in examples) + settings.max_spread_tokens
    long = [_shown(each) for each in examples if each["n_answer_tokens"] > limit]
    return no_offenders(long, len(examples), f"answers are longer than the others' {limit} tokens")


def question_pool(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """Every condition is trained on the same questions."""
    return _by_question(job, lambda counts: 0 in counts.values(), "are missing from a condition")


def equal_exposure(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """The control meets each question as often as every other condition does."""
    fault = f"do not come equally often in every condition, {CONTROL} included"
    return _by_question(job, lambda counts: len(set(counts.values())) > 1, fault)


def _by_question(job: Job, offends: Callable[[dict[str, int]], bool], fault: str) -> Finding:
    """A question is known by its text, since a user's own examples have no ids."""
    examples, text_of = _examples(job), cache(normalised)
    seen = Counter((text_of(each["user"]), each["condition"]) for each in examples)
    conditions = dict.fromkeys(each["condition"] for each in examples)
    texts = {text_of(each["user"]): each["user"] for each in examples}
    counted = ((texts[text], {name: seen[text, name] for name in conditions}) for text in texts)
    offenders = [{"question": user, **counts} for user, counts in counted if offends(counts)]
    return no_offenders(offenders, len(texts), f"questions {fault}")


def _examples(job: Job) -> list[Row]:
    columns = ("condition", "example", "user", "answer", "n_answer_tokens")
    return job.rows("coupling_examples", "examples", columns)


def _shown(example: Row) -> Row:
    return example | {name: example[name][:EXCERPT_CHARACTERS] for name in ("user", "answer")}
