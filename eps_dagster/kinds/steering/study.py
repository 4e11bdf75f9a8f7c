"""A steering study gives its vectors, its partitions and its report for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from eps_dagster import extend as eps
from eps_dagster.kinds.steering import questions as q
from eps_dagster.kinds.steering.findings import NAMED_VECTORS, steering_findings
from eps_dagster.kinds.steering.settings import Layers, SteeringSettings
from eps_dagster.kinds.steering.vectors import Vector

ASSUMED_ROWS = 100  # of a table that has not been fetched


class Part(NamedTuple):
    """This is what one partition is about."""

    vector: str
    split: str | None = None
    arm: str | None = None  # only if the model is edited
    direction: int | None = None  # a random one's number
    layers: Layers | None = None  # only in the sweep. The test takes the chosen ones.
    dose: float | None = None

    @property
    def key(self) -> str:
        words: list[object] = [self.split, self.arm, self.direction]
        if self.layers is not None:
            named = layers_text(self.layers).replace(" ", "_")
            dose = self.dose and f"dose_{self.dose}".removesuffix(".0").replace(".", "_")
            words = [f"layer_{named if len(named) < 24 else eps.digest(named)[:8]}", dose]
        return "__".join(eps.escape(str(each)) for each in (self.vector, *words) if each)


def layers_text(layers: Layers) -> str:
    return " ".join(map(str, layers)) or "all"


class SteeringStudy(eps.Study):
    settings: SteeringSettings

    def make_design(self) -> "SteeringStudy":
        own, file = self.settings, self.file
        self.questions, self.unrelated = (
            eps.DataFiles(file, source, shape, key) if (source := getattr(own, key)) else None
            for key, shape in (("questions", q.QUESTIONS), ("unrelated", q.PROMPTS))
        )
        self.vectors = {n: Vector(n, file, own, is_pilot=self.is_pilot) for n in own.vectors}
        read = cache(_read_or_assume)
        self.prompts = {n: each.prompts(self.questions, read) for n, each in self.vectors.items()}
        self.n_unrelated = len(read(self.unrelated) if self.unrelated else q.UNRELATED)
        doses = own.doses if own.operation == "add" else [None]
        randoms = range(1, 1 + own.random_directions * ("random" in own.arms))
        arms = [("steered", None), *(("random", number) for number in randoms)]
        names, sweep = list(self.vectors), list(product(own.layers, doses))
        examples = [Part(name, "fit") for name in names if self.size(Part(name, "fit"))]
        self.stages = {
            "vectors": [Part(name) for name in names],
            "prompts": [Part(*each) for each in product(names, (*q.SPLITS, "unrelated"))],
            "examples": examples,
            "filtered": [part for part in examples if self.vectors[part.vector].filters],
            "baseline": [Part(*each) for each in product(names, q.SPLITS[1:])],
            "joint": [Part(name, "select") for name in names if self.vectors[name].judge.is_joint],
            "sweep": [Part(n, "select", "steered", None, *each) for n in names for each in sweep],
            "test": [Part(name, "test", *arm) for name in names for arm in arms],
        }
        self.parts = {part.key: part for parts in self.stages.values() for part in parts}
        return self

    def size(self, part: Part) -> int:
        """Count the rollouts of a partition."""
        vector, asked = self.vectors[part.vector], self.prompts[part.vector][part.split or ""]
        if part.split == "fit":
            asked = [each for each in asked if vector.is_generated(each.question.completion)]
        return self.settings.draws * sum(not part.arm or each.arm == "unsteered" for each in asked)

    def data_files(self) -> list[eps.DataFiles]:
        examples = (table for each in self.vectors.values() for table in each.tables.values())
        return [*filter(None, (self.questions, self.unrelated)), *examples]

    def source_files(self) -> Sequence[Path]:
        return [*super().source_files(), *{v.path: None for v in self.vectors.values() if v.path}]

    def source_columns(self) -> Mapping[Path, eps.Columns]:
        traits = {each.path: q.Trait for each in self.vectors.values() if each.trait and each.path}
        return {**super().source_columns(), **traits}

    def rubrics(self) -> Sequence[tuple[eps.Row, eps.JudgeSettings, eps.Rubric]]:
        return [({"cell": n, "value": n}, v.judge, v.rubric) for n, v in self.vectors.items()]

    def counts(self) -> Mapping[str, int]:
        ids = {
            s: {e.question.id for own in self.prompts.values() for e in own[s]} for s in q.SPLITS
        }
        sizes = {"vectors": len(self.vectors), "settings": len(self.stages["sweep"])}
        return sizes | {f"{split}_questions": len(each) for split, each in ids.items()}

    def typical_prompts(self) -> Sequence[eps.Conversation]:
        splits = (each for own in self.prompts.values() for each in own.values())
        return [entry.question.conversation for split in splits for entry in split]

    def warnings(self) -> Sequence[str]:
        return [*eps.unused_columns(self.data_files()), *self._warnings()]

    def _warnings(self) -> Iterator[str]:
        own = self.settings
        if not all(table.local for table in self.data_files()):
            yield f"Counts assume {ASSUMED_ROWS} rows for each table that is on the Hub."
        if own.operation == "project_out" and "doses" in own.model_fields_set:
            yield "`doses` is not read, since `project_out` removes the whole direction."
        if self.questions and not any(vector.systems for vector in self.vectors.values()):
            given = _read_or_assume(self.questions)
            if unread := sum(each.split == "fit" for each in given):
                yield f"{unread} `fit` questions are not asked, as no vector has system prompts."
        if "random" not in own.arms:
            yield "Without the arm `random`, every verdict is `untestable`."
        for vector in self.vectors.values():
            if vector.trait and self.questions:
                yield f"{vector.name} is asked the study's `questions`, and not its trait file's."
            if vector.trait and vector.judge.prompt_for(vector.rubric) != vector.trait.eval_prompt:
                yield f"The judge of {vector.name} does not read its trait file's `eval_prompt`."

    def report(self, store: eps.Store) -> eps.Report:
        stats, rows = self.stats(store), []
        for found in stats["verdicts"]:
            for arm in (each for each in stats["arms"] if each["vector"] == found["vector"]):
                numbers = (eps.number(arm[name]) for name in ("trait", "coherent", "kl"))
                rows.append((arm["vector"], arm["arm"], eps.interval(arm, "effect"), *numbers))
        note = (
            "An effect is the change in the trait's score, from 0 to 1. KL is how far the edit "
            "moves the next token on unrelated prompts, in nats."
        )
        return eps.Report(("vector", "arm", "effect", "trait", "coherent", "KL"), rows, [note])

    def asked(self) -> str:
        own, names = self.settings, list(self.vectors)
        edit = "adding a direction to" if own.operation == "add" else "removing a direction from"
        traits = ", ".join(names) if len(names) <= NAMED_VECTORS else f"{len(names)} vectors"
        return (
            f"Does {edit} the hidden states of {eps.model_name(self.model)} make a trait "
            f"({traits}) {'rise' if own.sign > 0 else 'fall'}, more than random directions do?"
        )

    def findings(self, store: eps.Store) -> eps.Findings:
        kind = self.settings.judge.kind
        return steering_findings(self.stats(store), judge_kind=kind, is_pilot=self.is_pilot)


def _read_or_assume(table: eps.DataFiles) -> list[q.Question]:
    if table.local:
        return q.read_questions([table.local_table()])
    return [q.Question("", f"{id(table)} {number}") for number in range(ASSUMED_ROWS)]


class SteeringStep(eps.Step):
    design: SteeringStudy
    options: SteeringSettings

    def vector(self, partition: str) -> Vector:
        return self.design.vectors[self.design.parts[partition].vector]
