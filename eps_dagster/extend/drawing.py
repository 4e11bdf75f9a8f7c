"""A figure's function needs these. They load Matplotlib, so only drawing code may import them."""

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
