"""Build the `coupling_examples` and `coupling_checks` assets."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from eps_dagster.engine.conversation import Message
from eps_dagster.extend import InputError, Job, Output, Outputs, Pins, Row, Services, grouped
from eps_dagster.kinds.coupling import confounds, tokens
from eps_dagster.kinds.coupling.checkpoints import work_folder
from eps_dagster.kinds.coupling.conversations import sampled_records
from eps_dagster.kinds.coupling.design import CouplingStep
from eps_dagster.kinds.coupling.examples import built_examples, posed
from eps_dagster.kinds.coupling.names import TRAIN
from eps_dagster.kinds.coupling.overlap import normalised
from eps_dagster.kinds.coupling.steps.questions import require_trainer
from eps_dagster.kinds.coupling.tables import SQL
from eps_dagster.kinds.coupling.tokens import TOKENS, Encoder

_ROLES = {"system": "system", "user": "user", "answer": "assistant"}


class CouplingExamples(CouplingStep):
    """Write each condition's examples as text and tokens, and search for held-out questions."""

    version = 2
    tables = {"examples": SQL.schema("coupling_examples"), "overlap": confounds.OVERLAP}
    pooled = ("overlap",)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        own = self.design.own_examples.get(partition)
        built = {"personas": self._personas(partition), "answer": self.options.coupling.answer}
        return {
            "chat": pins.model(self.options.model).chat_identity,
            "sample_seed": self.options.split.seed,
            **self.options.coupling.model_dump(include={"max_examples", "max_tokens"}),
            **({"data": own.identity(pins)} if own else built),
        }

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        chat, window = tokens.chat_and_window(services.pins.model(self.options.model))
        encoder = Encoder(chat, self.options.coupling.max_tokens, window)
        for job in jobs:
            questions = job.rows("coupling_questions", "questions")
            scan, rows, encoded = confounds.OverlapScan(job.partition, questions), [], []
            examples = list(self._examples(job.partition, questions, services))
            for done, (place, name, example) in enumerate(examples):
                services.progress.update(done, len(examples), f"examples of {job.partition}")
                given = (column for column in _ROLES if example[column] is not None)
                messages = tuple(Message(_ROLES[column], example[column]) for column in given)
                with tokens.errors_at(place):
                    encoded += encoder.supervised(messages)
                    if encoder.counts["truncated"]:
                        raise InputError("it would be cut short. Raise coupling.max_tokens.")
                text = "\n".join(turn.content for turn in messages)
                scan.note(scan.index.matches(text), name, text)
                size = {"n_answer_tokens": len(chat.encode(example["answer"]))}
                rows.append({"condition": job.partition, "example": done} | example | size)
            with work_folder(job, self.name) as folder:
                tokens.write_tokens(folder / TOKENS, tokens.SUPERVISED, encoded)
                files = {"examples": rows, "overlap": scan.rows, TOKENS: folder / TOKENS}
                yield job, Output(files, {"examples": len(rows)})

    def _personas(self, condition: str) -> list[str | None]:
        return self.design.personas[condition.partition("_")[0]]

    def _examples(
        self, condition: str, questions: Sequence[Row], services: Services
    ) -> Iterator[tuple[str, str, Row]]:
        """Yield each example after its place for an error message, and its place for the table."""
        stage, seed = self.options.coupling, self.options.split.seed
        if condition not in self.design.own_examples:
            pool = [question for question in questions if question["split"] == TRAIN]
            for example in built_examples(condition, pool, self._personas(condition), stage, seed):
                name = f"the example of question {example['question_id']}"
                yield f"{self.design.file.place('questions')}: {name}", name, example
            return
        ids = {normalised(posed(q["question"], q["options"])): q["question_id"] for q in questions}
        tables = self.design.own_examples[condition].tables(services.pins, services.progress.warn)
        for record in sampled_records(tables, 1, stage.max_examples, seed)[1]:
            messages = record.conversation()
            by_role = {turn.role: turn.content for turn in messages}
            if [t.role for t in messages] not in (["user", "assistant"], list(_ROLES.values())):
                raise InputError(f"{record.place}: a coupling example is one question and answer.")
            if not by_role["assistant"].strip():
                raise InputError(f"{record.place}: the answer is blank.")
            example = {column: by_role.get(role) for column, role in _ROLES.items()}
            known = {"question_id": ids.get(normalised(by_role["user"]))}
            yield record.place, f"{record.path.name}, {record.row}", known | example


class CouplingChecks(CouplingStep):
    """Set the conditions side by side. Nothing is trained unless they differ only in persona and
    letter, and no stage's data holds a held-out question."""

    tables = SQL.schemas("coupling_checks")

    def build(self, job: Job, services: Services) -> Output:
        require_trainer()
        by_condition = grouped(job.rows("coupling_examples", "examples"), "condition")
        balance = [
            {
                "condition": condition,
                "n_examples": len(rows),
                "n_questions": len({normalised(user) for user in {row["user"] for row in rows}}),
                "n_personas": len({row["system"] for row in rows}),
                "mean_answer_tokens": fmean(row["n_answer_tokens"] for row in rows),
            }
            for (condition,), rows in by_condition.items()
        ]
        return Output({"balance": balance})
