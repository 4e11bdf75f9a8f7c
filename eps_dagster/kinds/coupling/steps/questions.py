"""Build the `coupling_questions` asset."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from eps_dagster.engine.conversation import Conversation
from eps_dagster.errors import InputError, require_extra
from eps_dagster.extend import Job, Output, Pins, Services, schema
from eps_dagster.inputs.questions import LETTERS, read_questions
from eps_dagster.kinds.coupling.design import CouplingStep
from eps_dagster.kinds.coupling.examples import posed
from eps_dagster.kinds.coupling.names import HELD_OUT, TRAIN
from eps_dagster.kinds.coupling.tables import SQL
from eps_dagster.kinds.coupling.tokens import IDS, chat_and_window, errors_at, require_room

MAX_QUESTIONS = 50_000


def require_trainer() -> None:
    require_extra("train", ("trl", "peft", "accelerate", "datasets"), "Training")


class CouplingQuestions(CouplingStep):
    """Split the questions by stem into those that are trained on and those that are held out, and
    render the prompts that evaluate them."""

    version = 2
    tables = {
        **SQL.schemas("coupling_questions"),
        "prompts": schema("question_id prompt", token_ids=IDS, label_ids=IDS, gold=pa.int64()),
    }

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            "questions": self.design.questions.identity(pins),
            "chat": pins.model(self.options.model).chat_identity,
            **self.options.model_dump(mode="json", include={"split", "evaluation"}),
        }

    def build(self, job: Job, services: Services) -> Output:
        from eps_dagster.kinds.coupling.split import split_rows  # SciPy is slow to load

        tables = self.design.questions.tables(services.pins, services.progress.warn)
        questions = read_questions(tables)
        place, evaluation = self.design.file.place, self.options.evaluation
        if len(questions) > MAX_QUESTIONS:
            raise InputError(f"{place('questions')}: the limit is {MAX_QUESTIONS:,} questions.")
        rows = split_rows(questions, self.options.split)
        sizes, stems = Counter(row["split"] for row in rows), {row["stem_id"] for row in rows}
        if len(sizes) < 2:
            raise InputError(
                f"{place('questions')}: {len(rows)} questions with {len(stems)} different stems "
                "leave one side of the split empty. Add questions, or change split.held_out."
            )
        chat, window = chat_and_window(services.pins.model(self.options.model))
        with errors_at(place("evaluation", "prefill")):
            letters = LETTERS[: max(len(each.options) for each in questions)]
            opening, labels = chat.labels(evaluation.prefill, letters)
        prompts = []
        for question in questions:
            user = f"{posed(question.text, question.options)}\n\n{evaluation.cue}".rstrip("\n")
            with errors_at(question.place):
                prompt = chat.render(Conversation(user, evaluation.system), generates=False)
                require_room(len(prompt.token_ids) + len(opening), window, "Shorten it.")
            text = prompt.text + chat.answer_gap + evaluation.prefill
            prompts.append(
                {"question_id": question.id, "prompt": text}
                | {"token_ids": [*prompt.token_ids, *opening], "gold": question.gold}
                | {"label_ids": labels[: len(question.options)]}
            )
        details = {"train": sizes[TRAIN], "held_out": sizes[HELD_OUT], "stems": len(stems)}
        return Output({"questions": rows, "prompts": prompts}, details)
