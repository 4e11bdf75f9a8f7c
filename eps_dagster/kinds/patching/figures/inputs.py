"""Read a figure's inputs in the forms that several figures need."""

import pyarrow as pa

from eps_dagster.extend import Row
from eps_dagster.extend.drawing import FigureData
from eps_dagster.kinds.patching.design import in_bank_order
from eps_dagster.kinds.patching.samples import kept_pairs
from eps_dagster.kinds.patching.settings.analysis import Analysis


def analysis_of(data: FigureData) -> Analysis:
    return data.design.settings.analysis


def table_in_order(data: FigureData, name: str) -> pa.Table:
    return in_bank_order(data.table(name), data.design)


def rows_in_order(data: FigureData, name: str) -> list[Row]:
    return table_in_order(data, name).to_pylist()


def kept_effects(data: FigureData) -> pa.Table:
    return kept_pairs(data.table("pair_effects"), analysis_of(data))
