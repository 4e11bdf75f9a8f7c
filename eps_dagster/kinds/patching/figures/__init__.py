"""The figures of a patching study."""

import pyarrow as pa

from eps_dagster.kinds.patching.analysis_settings import Analysis
from eps_dagster.kinds.patching.figures.by_type import f_by_type, f_by_type_pairs
from eps_dagster.kinds.patching.figures.read_write import read_write
from eps_dagster.reporting.plotting import Plot, freeze_layout, house_style

__all__ = ["FIGURES", "Plot", "draw"]

FIGURES = ("f_by_type", "f_by_type_pairs", "read_write")


def draw(
    name: str, units: pa.Table, f_cells: pa.Table, settings: Analysis, note: str | None = None
) -> Plot:
    """One of `FIGURES`, from a study's `UNITS` table and the `f_cells` and settings behind it.

    Cells appear in the order of `units`, grouped by family. `note` goes in the footer.
    """
    with house_style():
        match name:
            case "f_by_type":
                plot = f_by_type(units, f_cells, settings, note)
            case "f_by_type_pairs":
                plot = f_by_type_pairs(units, f_cells, settings, note)
            case "read_write":
                plot = read_write(units, settings, note)
            case _:
                raise ValueError(f"no figure is called {name!r}: there are {', '.join(FIGURES)}")
        freeze_layout(plot.figure)
    return plot
