import io
from functools import cache
from pkgutil import resolve_name
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from eps_dagster.kinds.patching import figures
from eps_dagster.kinds.patching.figures.depth import Depth
from eps_dagster.kinds.patching.figures.labels import spread
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UnitSpec, summarise_units
from eps_dagster.reporting.plotting import freeze_layout, house_style, printable, render, text_width
from tests.patching.page_checks import layout_faults, marked_points, texts
from tests.support import fonts
from tests.support.effects import f_cells_table, planted_rows, probes_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SETTINGS = Analysis(estimators="published", bootstrap_draws=100)
NOTE = "A model at /" + "a/long/path/" * 15 + ", with relaxed gates"
AWKWARD_NAME = r"語気 $\oops$ тон " + "and so on " * 20

# Each cell's effect and number of pairs.
STUDIES = {
    "small": {"persona": (0.9, 18), "topic": (0.0, 18), "name": (0.4, 5)},
    "single": {AWKWARD_NAME: (0.5, 18)},
    "untestable": {"persona": (0.0, 0), "topic": (0.0, 0)},
    "large": {f"recency_type_{index}": (0.9**index, 36) for index in range(39)},
}


@cache
def study(size):
    rng, rows, units = np.random.default_rng(0), [], []
    for index, (cell, (effect, n)) in enumerate(STUDIES[size].items()):
        control = {"first_token": effect / 2} if size == "small" else {}
        rows += planted_rows(rng, effect, cell, "ce", n=n, **control)
        rows += planted_rows(rng, 0.0, cell, "pe", n=n)
        slots = ["ce"] if size == "single" else ["ce", "pe"]
        units += [UnitSpec(cell, slot, f"P{index // 14}") for slot in slots]
    auc = {(unit.cell, unit.slot): rng.choice([1.0, 1.0, 0.97, 0.55]) for unit in units}
    f_cells = f_cells_table(rows)
    return summarise_units(units, f_cells, probes_table(auc), SETTINGS), f_cells


FIGURES = ("f_by_type", "f_by_type_pairs", "read_write")


def draw_from(name, tables, analysis, note, **more):
    """Draw a declared figure from `tables`, which stand in for a job's inputs."""
    cells = {row["cell"]: SimpleNamespace(name=row["cell"]) for row in tables["units"].to_pylist()}
    data = SimpleNamespace(
        name=name,
        design=SimpleNamespace(cells=cells, settings=SimpleNamespace(analysis=analysis)),
        note=note,
        table=tables.__getitem__,
        rows=lambda table: tables[table].to_pylist(),
        **more,
    )
    (declared,) = (figure for figure in figures.FIGURES if figure.name == name)
    with house_style():
        drawn = resolve_name(declared.draw)(data)
        freeze_layout(drawn.figure)
    return drawn


def draw(name, units, f_cells, settings, note):
    return draw_from(name, {"units": units, "f_cells": f_cells}, settings, note)


@cache
def plot(name, size):
    return draw(name, *study(size), SETTINGS, NOTE)


@pytest.mark.parametrize("size", STUDIES)
@pytest.mark.parametrize("name", FIGURES)
def test_no_text_overlaps_or_leaves_the_page(name, size):
    assert layout_faults(plot(name, size).figure) == []


@pytest.mark.parametrize(
    ("name", "column"),
    [("f_by_type", "mean"), ("f_by_type_pairs", "f_beh"), ("read_write", "max_auc")],
)
def test_the_data_are_what_is_drawn(name, column):
    drawn = plot(name, "small")
    assert sorted(x for x, _ in marked_points(drawn.figure)) == sorted(
        drawn.data[column].to_pylist()
    )


def test_the_busiest_figure_is_small_enough_to_show_inline():
    png = render(plot("f_by_type_pairs", "large").figure)["png"]
    assert Image.open(io.BytesIO(png)).width > 1_000
    assert len(png) < 300_000


def test_awkward_names_render_without_a_warning():
    figure = plot("f_by_type", "single").figure
    assert render(figure)["png"].startswith(b"\x89PNG")
    assert any(r"$\oops$" in text.get_text() for text in texts(figure))


def test_means_and_intervals_are_those_of_the_unit_table():
    units = {(unit["cell"], unit["slot"]): unit for unit in study("small")[0].to_pylist()}
    lanes = plot("f_by_type", "small").data.to_pylist()
    assert len(lanes) == 3 * (4 + 3)
    for lane in lanes:
        unit, arm = units[lane["cell"], lane["slot"]], lane["arm"]
        for part in ["mean"] if arm == "first_token" else ["mean", "lo", "hi"]:
            assert lane[part] == pytest.approx(unit[f"{arm}_{part}"])


@pytest.mark.parametrize("name", FIGURES)
def test_a_unit_without_pairs_is_called_untestable_and_not_drawn_at_zero(name):
    figure = plot(name, "untestable").figure
    assert marked_points(figure) == []
    assert any("untestable" in text.get_text() for text in texts(figure))


def test_bytes_depend_on_neither_the_date_nor_the_users_style(monkeypatch):
    monkeypatch.setattr(fonts.pdf_fonts, "get_glyphs_subset", fonts.plain_subset)
    first = render(plot("read_write", "small").figure)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red"}):
        assert render(draw("read_write", *study("small"), SETTINGS, NOTE).figure) == first
        assert matplotlib.rcParams["font.size"] == 30
    assert first["pdf"].startswith(b"%PDF")


def test_names_stay_as_typed_where_the_font_allows_and_distinct_where_not():
    assert printable("тон $x_1$ é") == "тон $x_1$ é"
    assert printable("語\n") == r"\u8a9e\n"
    short = printable("load_" + "x" * 200 + "_l5", max_width=80)
    assert (short[:5], short[-3:]) == ("load_", "_l5")
    assert text_width(short) <= 80


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(0, 100), min_size=1, max_size=11))
def test_spread_labels_keep_their_gap_and_their_bounds(wanted):
    placed = spread(np.sort(wanted), gap=10, low=0, high=100)
    assert (np.diff(placed) >= 10 - 1e-9).all()
    assert 0 <= placed[0] <= placed[-1] <= 100 + 1e-9


@pytest.mark.parametrize(("full", "marks"), [(0, 0), (1, 1), (3, 0)])
def test_depth_marks_full_attention_only_in_a_hybrid(full, marks):
    axes = Figure().subplots()
    Depth(["full_attention"] * full + ["sliding_attention"] * (3 - full)).mark(axes)
    assert len(axes.collections) == marks
