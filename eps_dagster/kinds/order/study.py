"""An order study: its design, its size and its report."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from eps_dagster.extend import Columns, DataFiles, Report, Store, Study
from eps_dagster.inputs.questions import QUESTION_COLUMNS
from eps_dagster.kinds.order.design import ASSUMED_OPTIONS, ASSUMED_QUESTIONS, OrderDesign
from eps_dagster.kinds.order.report import order_report

_TELLING = re.compile("mirror|revers|backward|forward|fwd", re.IGNORECASE)


class OrderStudy(Study):
    design: OrderDesign

    def make_design(self) -> OrderDesign:
        data = DataFiles(self.file, self.settings.questions, "questions")
        design = OrderDesign(self.settings, self.file, data, self.is_pilot)
        self._n_items = len(design.expected)  # which finds a file's faults now
        return design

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
