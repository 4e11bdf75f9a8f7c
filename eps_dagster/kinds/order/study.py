"""An order study: its design, and its steps in the order of building."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from eps_dagster.core.step import Step
from eps_dagster.core.study import Columns, Report, Study
from eps_dagster.inputs.data_files import DataFiles
from eps_dagster.inputs.questions import QUESTION_COLUMNS
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.kinds.order.design import ASSUMED_OPTIONS, ASSUMED_QUESTIONS, OrderDesign
from eps_dagster.kinds.order.figures.specs import order_figures
from eps_dagster.kinds.order.report import order_report
from eps_dagster.kinds.order.settings import OrderSettings
from eps_dagster.kinds.order.steps.items import OrderItems
from eps_dagster.kinds.order.steps.prompts import OrderPrompts
from eps_dagster.kinds.order.steps.readouts import OrderReadouts
from eps_dagster.kinds.order.steps.scores import OrderScores
from eps_dagster.kinds.order.steps.stats import OrderJson, OrderStats
from eps_dagster.store.store import Store

_STEPS = (OrderItems, OrderPrompts, OrderReadouts, OrderScores, OrderStats, OrderJson)
_TELLING = re.compile("mirror|revers|backward|forward|fwd", re.IGNORECASE)


class OrderStudy(Study):
    kind = "order"
    summary_asset = OrderJson.name
    tables: ClassVar = {step.name: step.tables for step in _STEPS}

    def __init__(self, file: StudyFile, *, is_pilot: bool = False) -> None:
        settings = file.validate(OrderSettings)
        super().__init__(file, settings, is_pilot=is_pilot)
        data = DataFiles(file, settings.questions, "questions")
        self.design = OrderDesign(settings, file, data, is_pilot)
        self._n_items = len(self.design.expected)  # which finds a file's faults now

    def make_steps(self) -> Sequence[Step]:
        return [*(step(self.design) for step in _STEPS), order_figures(self.design)]

    def counts(self) -> Mapping[str, int]:
        passes = sum(self.design.passes[partition] for partition in self.design.partitions)
        return {"items": self._n_items, "passes": passes}

    def warnings(self) -> Sequence[str]:
        settings, found = self.design.settings, []
        if not (self.design.data.local or settings.max_questions or self.is_pilot):
            found.append(
                f"Counts assume {ASSUMED_QUESTIONS:,} questions of {ASSUMED_OPTIONS} options, "
                "since the data are on the Hub. All are run, unless `max_questions` is set."
            )
        if telling := next(filter(_TELLING.search, settings.prompt.slot_names), None):
            found.append(
                f"The slot name {telling!r} tells the model what the slot is for, which has been "
                "seen to spoil both readings of a canvas. Choose neutral `prompt.slot_names`."
            )
        return found

    def source_files(self) -> Sequence[Path]:
        return [self.file.path, *filter(None, [self.design.data.local])]

    def source_columns(self) -> Mapping[Path, Columns]:
        return dict.fromkeys(filter(None, [self.design.data.local]), QUESTION_COLUMNS)

    def report(self, store: Store) -> Report:
        return order_report(store, self.name)
