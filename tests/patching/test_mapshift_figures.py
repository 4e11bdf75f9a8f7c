"""Test the figures of the map and of stage 2 at the published study's size."""

from functools import cache
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from eps_dagster.kinds.patching.figures import FIGURES
from eps_dagster.kinds.patching.mapshift.battery import TABLES, Battery
from eps_dagster.kinds.patching.stage2.profile import attention_contrast, layer_profile
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.kinds.patching.units import UnitSpec
from eps_dagster.kinds.patching.verdicts import Quadrant
from tests.patching.test_figures import draw_from
from tests.patching.test_mapshift_estimators import SETTINGS, bank_layout, planted_states
from tests.patching.test_stage2_estimators import HYBRID, kept
from tests.patching.test_stage2_estimators import SETTINGS as STATS

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CELLS = [f"recency_persona_prompted_d{index}" for index in range(39)]
NOTE = "A model; judge: rules"
STAGE2 = ("stage2_layers", "stage2_pairs", "stage2_attention")


@cache
def map_tables():
    layout = bank_layout(CELLS, carriers=3)
    battery = Battery(layout, SETTINGS, 0.95, "cpu")
    found = [
        battery.run(layer, planted_states(layout, layer / 16, seed=layer), refit=layer == 5)
        for layer in range(8)
    ]
    return {name: pa.concat_tables(each[name] for each in found) for name in TABLES}


@cache
def stage2_tables(num_units=4):
    def wreck(row):
        return row | {"f_beh": None} if (row["layer"], row["dose"]) in [(16, 4), (25, 4)] else row

    profile, contrast, best_pairs = [], [], []
    for index, n in zip(range(num_units), (36, 6, 20, 30) * 3, strict=False):
        unit, change = UnitSpec(CELLS[index], "ce", None), wreck if index == 2 else dict
        edits = kept(lambda layer, dose: (layer - 14) * dose / 50, n=n, seed=index, change=change)
        profile += layer_profile(unit, edits, HYBRID, STATS)
        contrast += attention_contrast(unit, edits, HYBRID, STATS)
        names = {"cell": unit.cell, "value_a": "v1", "value_b": "v2", "is_testable": n >= 12}
        best_pairs += [row | names for pair in edits[30, 4] for row in pair.values()]
    schemas = SQL.schema("stage2_profile"), None, SQL.schema("stage2_attention")
    tables = map(pa.Table.from_pylist, (profile, best_pairs, contrast), schemas)
    return dict(zip(("profile", "best_pairs", "contrast"), tables, strict=True))


@cache
def plot(name):
    used = [{"cell": c, "slot": "ce", "quadrant": Quadrant.STORED_AND_USED} for c in CELLS[:8]]
    tables = {"units": pa.Table.from_pylist(used), "model": pa.table({"layer_types": [HYBRID[:8]]})}
    tables |= stage2_tables() if name in STAGE2 else map_tables()
    job = SimpleNamespace(settings={"k": 5, "confidence": 0.95}, shards=lambda *_: True)
    return draw_from(name, tables, STATS, NOTE, job=job)


def texts(figure):
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        found += [*axes.texts, axes._left_title, axes.xaxis.label, axes.yaxis.label]
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
            found += [tick.label1 for at, tick in ticks if low <= at <= high]
    return [text for text in found if text.get_text() and text.get_visible()]


@pytest.mark.parametrize("name", [*(f.name for f in FIGURES if f.name.startswith("map_")), *STAGE2])
def test_no_text_overlaps_or_leaves_the_page(name):
    figure = plot(name).figure
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().frozen()) for text in texts(figure)]
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []


def test_the_stored_and_used_panel_pools_those_cells_alone():
    rows = [
        row
        for row in plot("map_shift").data.to_pylist()
        if (row["layer"], row["arm"], row["predictor"]) == (2, "steered", "map")
    ]
    cosine = {row["cell"]: row["cosine"] for row in rows}
    assert cosine["(stored and used)"] == pytest.approx(np.mean([cosine[c] for c in CELLS[:8]]))
    panels = plot("map_shift").figure.axes
    for axes, scope in zip(panels, ("(stored and used)", "(all)"), strict=True):
        (curve,) = [line for line in axes.lines if line.get_label() == "fitted map"]
        assert curve.get_ydata()[2] == cosine[scope]


def test_an_edit_without_pairs_is_left_unpainted_and_one_with_few_is_bracketed():
    axes = plot("stage2_layers").figure.axes[2]  # steered, at dose 4
    assert np.argwhere(axes.collections[0].get_array().mask).tolist() == [[2, 2], [2, 5]]
    assert sum(text.get_text().startswith("(") for text in axes.texts) == 7
    starred = [label.get_text() for label in axes.get_xticklabels() if "*" in label.get_text()]
    assert starred == ["0.47*\n(15)", "0.59*\n(19)", "0.72*\n(23)"]
    assert "no pair kept" in [
        text.get_text() for text in plot("stage2_attention").figure.axes[1].texts
    ]
