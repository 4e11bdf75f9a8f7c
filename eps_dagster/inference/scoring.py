"""Judge rollouts. All shards ask together, so that a provider's batches are packed full."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from eps_dagster.core import Job, Output, Outputs, Services, Step
from eps_dagster.core.tables import extended, schema
from eps_dagster.dbt_like_sql.project import shared_project
from eps_dagster.inference.judges import cache_key_fields
from eps_dagster.inference.rollouts import is_unanswered
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.interface import Item, Judgement, Rubric
from eps_dagster.judge.reasons import loss_of
from eps_dagster.judge.settings import JudgeSettings, PaidJudgeSettings, separately
from eps_dagster.store import Row

ITEMS_PER_UPDATE = 128
ROLLOUT_COLUMNS = ("rollout_id", "cell", "slot", "arm", "pair_id", "context_id", "draw")
ANSWER_COLUMNS = ("text", "n_thought_tokens")

SCORES = extended(shared_project().schema("judge_scores"), "pair_id context_id", draw=pa.int64())
PARITY = schema(
    "judge", pairs=pa.int64(), shift=pa.float64(), mean_gap=pa.float64(), passed=pa.bool_()
)


@dataclass(frozen=True, slots=True)
class Question:
    judge: JudgeSettings
    rollout: Row  # with ROLLOUT_COLUMNS and ANSWER_COLUMNS
    rubric_id: str
    rubric: Rubric
    scripts: frozenset[str] = frozenset()  # as in `Item`
    question: str | None = None  # that was answered. If the judge reads it, put it in `settings`.

    @property
    def item(self) -> Item:
        return Item(
            self.rubric,
            self.rollout["text"],
            self.scripts,
            self.rollout["rollout_id"],
            self.question,
        )


def both_ways(sample: Sequence[Question], among: Sequence[Question]) -> list[Question]:
    """Return a pilot's questions: its sample, asked one rubric a call, and the joint calls of the
    same answers. Those are whole, so that later steps find them in the cache."""
    sampled = {each.rollout["rollout_id"] for each in sample}
    joint = (q for q in among if q.judge.is_joint and q.rollout["rollout_id"] in sampled)
    return [*(replace(each, judge=separately(each.judge)) for each in sample), *joint]


class ScoringStep(Step):
    """A subclass says in `questions` what a partition asks, and in `workload` whom it asks."""

    tables: Mapping[str, pa.Schema] = {"scores": SCORES, "parity": PARITY}
    pooled: tuple[str, ...] = ("scores",)
    spends = True
    is_urgent = False  # generation waits for it, so it may not sit in a batch

    @cached_property
    def uses_device(self) -> bool:  # type: ignore[override]
        return any(j.kind == "local" for key in self.partitions() for j in self.judges(key))

    @cached_property
    def can_build_ahead(self) -> bool:
        """Any other judge may cost something, a user's own function too."""
        return all(j.kind == "rules" for key in self.partitions() for j in self.judges(key))

    def judges(self, partition: str) -> Sequence[JudgeSettings]:
        return [self.options.judge]

    @abstractmethod
    def questions(self, job: Job) -> Sequence[Question]: ...

    def derived_tables(self, job: Job, scores: pa.Table, services: Services) -> dict[str, pa.Table]:
        return {}

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"judge": [cache_key_fields(judge, pins) for judge in self.judges(partition)]}

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        asked = {job: self.questions(job) for job in jobs}
        everything = [question for questions in asked.values() for question in questions]
        answers = iter(self._ask(everything, services))
        for job, questions in asked.items():
            given = [next(answers) for _ in questions]
            judgements = [judgement for judgement in given if judgement is not None]
            if len(judgements) == len(questions):
                yield job, self._output(job, questions, judgements, services)

    def _ask(self, questions: Sequence[Question], services: Services) -> list[Judgement | None]:
        indices_by_judge: dict[JudgeSettings, list[int]] = defaultdict(list)
        for index, question in enumerate(questions):
            indices_by_judge[question.judge].append(index)
        answers: list[Judgement | None] = [None] * len(questions)
        for settings, indices in indices_by_judge.items():
            # A provider is asked once, so that its batches are full and its budget sees the whole.
            size = len(indices) if isinstance(settings, PaidJudgeSettings) else ITEMS_PER_UPDATE
            for start in range(0, len(indices), size):
                services.progress.update(start, len(indices), "judgements")
                chunk = indices[start : start + size]
                items = [questions[index].item for index in chunk]
                given = services.budget.score(settings, items, urgent=self.is_urgent)
                for index, judgement in zip(chunk, given, strict=True):
                    answers[index] = judgement
        return answers

    def _output(
        self,
        job: Job,
        questions: Sequence[Question],
        judgements: Sequence[Judgement],
        services: Services,
    ) -> Output:
        rows = [_row(*pair) for pair in zip(questions, judgements, strict=True)]
        scores = pa.Table.from_pylist(rows, SCORES)
        losses = Counter(loss_of(j.missing_reason) for j in judgements if j.missing_reason)
        lost = losses["transport"]
        parities = {
            judge.name: services.transport_parity(judge) for judge in self.judges(job.partition)
        }
        parity = [{"judge": name, **asdict(found)} for name, found in parities.items() if found]
        derived = self.derived_tables(job, scores, services)
        return Output(
            files={"scores": scores, "parity": parity, **derived},
            details={
                "content_drops": losses["content"],
                "transport_losses": lost,
                "api_refusals": losses["api_refusal"],
                "input_tokens": sum(judgement.input_tokens for judgement in judgements),
                "output_tokens": sum(judgement.output_tokens for judgement in judgements),
                "cost_usd": sum(judgement.cost_usd for judgement in judgements),
            },
            empty_reason=None if rows else "there are no answers to judge",
            retry_reason=f"{lost} judgements were lost in transport" if lost else None,
        )


def _row(question: Question, judgement: Judgement) -> Row:
    return {column: question.rollout[column] for column in ROLLOUT_COLUMNS} | {
        "rubric_id": question.rubric_id,
        "rubric_kind": question.rubric.kind,
        "judge": question.judge.name,
        "score": judgement.score,
        "missing_reason": "no_answer"
        if is_unanswered(question.rollout)
        else judgement.missing_reason,
        "transport": judgement.transport,
        "reasoning": judgement.reasoning,
    }
