"""Read a model's answer to every question, before training and after each stage."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

import pyarrow as pa

from eps_dagster.core.step import Output, Outputs
from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.engine.labels import Choice, read_labels, win_shares, winner
from eps_dagster.extend import Job, Model, Pins, Row, Services, Workload, digest, schema
from eps_dagster.inputs.questions import LETTERS
from eps_dagster.kinds.coupling.checkpoints import linked_folder, work_folder
from eps_dagster.kinds.coupling.design import StageStep
from eps_dagster.kinds.coupling.names import UNTRAINED, WEIGHT_ASSETS
from eps_dagster.kinds.coupling.steps.training import weight_files

# Rounding the weights to bfloat16, or merging an adapter there, would undo most of a short stage.
READ_IN: Final = "float32"


def credit(answer: Row) -> float:
    """Return what an answer adds to accuracy: 1 or 0, or 1/k if the right letter ties among k."""
    shares = answer["probabilities"]
    return float(win_shares(shares)[shares.index(answer["gold_probability"])])


class CouplingAnswers(StageStep):
    tables = {
        "answers": schema(
            "condition stage question_id letter",
            seed=pa.int64(),
            is_correct=pa.bool_(),
            gold_probability=pa.float64(),
            label_mass=pa.float64(),
            probabilities=pa.list_(pa.float64()),
        )
    }
    pooled = ("answers",)
    icons = ("pytorch", "parquet")

    @property
    def description(self) -> str:
        when = f"after the {self.stage} stage" if self.is_partitioned else "before any training"
        return f"The letter that the model finds likeliest for each question, {when}."

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model = pins.model(self.options.model)
        dtype, (whole, _) = model.settings.dtype, self.design.weights_of(self.stage, partition)
        own = {"dtype": dtype} if whole else {"model": model.identity}
        return own | model.path_setting | ({} if dtype == READ_IN else {"read_in": READ_IN})

    def workload(self, partition: str) -> Workload:
        return Workload(passes=self.design.n_questions or 0)

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        for job in jobs:
            with work_folder(job, self.name) as folder:
                output = self._answers(job, self._model(job, folder, services.pins), services)
            services.unload_model()  # no other partition has these weights
            yield job, output

    def _model(self, job: Job, folder: Path, pins: Pins) -> Model:
        def stored(stage: str) -> Checkpoint:
            links = linked_folder(job, WEIGHT_ASSETS[stage], weight_files(stage)[0], folder / stage)
            return Checkpoint(str(links), None, digest(stage, job.contents()))

        whole, adapter = self.design.weights_of(self.stage, job.partition)
        weights = stored(whole) if whole else pins.model(self.options.model).checkpoint
        model = Model(self.options.model, weights, stored(adapter) if adapter else None)
        return model.in_dtype(READ_IN)

    def _answers(self, job: Job, model: Model, services: Services) -> Output:
        prompts, engine = job.rows("coupling_questions", "prompts"), services.engine(model)
        choices = [Choice(tuple(p["token_ids"]), tuple(p["label_ids"])) for p in prompts]
        untrained: Row = {"condition": UNTRAINED}
        cell = self.cells[job.partition]._asdict() if self.is_partitioned else untrained
        rows = {}
        for at, readout in read_labels(engine, choices):
            shares, gold = readout.probabilities, prompts[at]["gold"]
            given = winner(shares)
            rows[at] = cell | {
                "stage": self.stage,
                "question_id": prompts[at]["question_id"],
                "letter": None if given is None else LETTERS[given],
                "is_correct": given == gold,
                "gold_probability": shares[gold],
                "label_mass": readout.mass,
                "probabilities": shares.tolist(),
            }
            services.progress.update(len(rows), len(prompts), f"questions of {job.partition}")
        details = services.pins.model(self.options.model).record() | engine.describe()
        return Output({"answers": [rows[at] for at in sorted(rows)]}, details)
