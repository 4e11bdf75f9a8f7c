"""What a figure's function needs. It loads Matplotlib, so only drawing code may import it."""

# ruff: noqa: F401
from eps_dagster.reporting.figures import FigureData
from eps_dagster.reporting.marks import Mark
from eps_dagster.reporting.panels import Multiples
from eps_dagster.reporting.plotting import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    VERMILION,
    Plot,
    page,
    printable,
)
from eps_dagster.reporting.rows import Entry, Panel, Rows
