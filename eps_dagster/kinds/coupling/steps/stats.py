"""Build the `coupling_stats` and `coupling_json` assets."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.extend import SHARE, Job, Output, Pins, Row, Services, SummaryStep, grouped, schema
from eps_dagster.kinds.coupling.design import CouplingStep
from eps_dagster.kinds.coupling.hypotheses import Comparison, caveat, hypothesis_rows
from eps_dagster.kinds.coupling.intervals import spread
from eps_dagster.kinds.coupling.names import ANSWER_ASSETS, BASE, FULL, SPLITS
from eps_dagster.kinds.coupling.steps.answers import credit
from eps_dagster.kinds.coupling.tables import SQL

_SHOWN = {"conditions", "seeds", "split", "evaluation", "stats"}
_READ = ("condition", "seed", "question_id", "probabilities", "gold_probability", "label_mass")


class CouplingStats(CouplingStep):
    """Compute each condition's accuracy, every difference of two, the three hypotheses and the kill
    criterion, at every stage, on the held-out questions and on all."""

    tables = {
        **SQL.schemas("coupling_stats"),
        "seeds": schema("stage split condition", seed=pa.int64(), accuracy=pa.float64()),
    }
    version = 2
    icons = ("scipy", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        order = self.options.model_dump(mode="json", include={"conditions", "seeds"})
        return order | self.options.stats.model_dump()

    def build(self, job: Job, services: Services) -> Output:
        questions = job.rows("coupling_questions", "questions")
        tables: dict[str, list[Row]] = {name: [] for name in self.tables}
        for stage in (BASE, *self.design.stages):
            answers = job.rows(ANSWER_ASSETS[stage], "answers", _READ)
            for split in SPLITS:
                stems = {
                    q["question_id"]: q["stem_id"] for q in questions if split in (FULL, q["split"])
                }
                asked = [answer for answer in answers if answer["question_id"] in stems]
                for name, row in self._rows(asked, stems, is_trained=stage != BASE):
                    tables[name].append({"stage": stage, "split": split} | row)
        return Output(tables)

    def _rows(
        self, answers: Sequence[Row], stem_of: Mapping[str, str], *, is_trained: bool
    ) -> Iterator[tuple[str, Row]]:
        """Every cell's answers come in the questions' order, and a condition's in the seeds'."""
        stems, settings, correct = list(stem_of.values()), self.options.stats, {}
        for (condition,), own in grouped(answers, "condition").items():
            by_seed = grouped(own, "seed")
            correct[condition] = np.array([list(map(credit, rows)) for rows in by_seed.values()])
            found = spread(correct[condition], stems, SHARE, settings.confidence)
            sizes = {"n_seeds": len(by_seed) if is_trained else None, "n_questions": len(stems)}
            mass = {"label_mass": float(np.mean([row["label_mass"] for row in own]))}
            mean = {"condition": condition, "accuracy": found.mean}
            yield "means", mean | found.columns() | sizes | mass
            for (seed,), accuracy in zip(by_seed, correct[condition].mean(axis=1), strict=True):
                yield "seeds", {"condition": condition, "seed": seed, "accuracy": accuracy}
        comparison = Comparison(correct, stems, settings)
        for first, second in combinations(correct, 2):
            found = comparison.difference(first, second)
            pair = {"condition": first, "other_condition": second, "difference": found.mean}
            yield "contrasts", pair | found.columns()
        for row in hypothesis_rows(comparison) if is_trained else ():
            yield "hypotheses", row


class CouplingJson(SummaryStep, CouplingStep):
    """Write the statistics as `stats.json`, with the settings behind them."""

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            **pins.model(self.options.model).record(),
            "relaxed_gates": self.options.gates.relaxed,
            "last_stage": self.design.last_stage,
            "settings": self.options.model_dump(mode="json", include=_SHOWN),
        }

    def results(self, job: Job) -> Row:
        tables = super().results(job)
        return {"caveat": caveat(tables["means"], self.options.stats.min_questions), **tables}
