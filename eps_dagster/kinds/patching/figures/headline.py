"""The headline figures: F by type, and read against write."""

from eps_dagster.extend.drawing import FigureData, Plot
from eps_dagster.kinds.patching.design import in_bank_order
from eps_dagster.kinds.patching.figures.by_type import f_by_type, f_by_type_pairs
from eps_dagster.kinds.patching.figures.read_write import read_write


def draw(data: FigureData) -> Plot:
    units, analysis = in_bank_order(data.table("units"), data.design), data.design.settings.analysis
    if data.name == "read_write":
        return read_write(units, analysis, data.note)
    function = {"f_by_type": f_by_type, "f_by_type_pairs": f_by_type_pairs}[data.name]
    return function(units, data.table("f_cells"), analysis, data.note)
