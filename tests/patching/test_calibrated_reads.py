"""Under the calibrated estimators, the secondary reads and the figures are of F_gain."""

import pytest

from tests.patching.page_checks import layout_faults, marked_points, texts
from tests.patching.planted_study import PlantedStudy

CELLS = ("instr_format", "demo_format", "conflict_format_fwd", "recency_instr_format_d5")


class StubbornStudy(PlantedStudy):
    """A patch installs B and leaves A as it was, so that F_beh is half of F_gain."""

    def _write_answers(self, cell, partition, assets, answers):
        if assets[0] == "grid":
            value_a = {pair.id: pair.a.value for pair in cell.pairs}
            answers = [(n, to | {value_a[n["pair_id"]]: 1.0}, state) for n, to, state in answers]
        super()._write_answers(cell, partition, assets, answers)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, quick = tmp_path_factory.mktemp("planted"), {"permutations": 40}
    study = StubbornStudy(folder, CELLS, layers=4, estimators="calibrated", probe=quick)
    study.run("probe", "f_act", "pair_anchors", "f_cells", "stats", "draw_reads", "secondary")
    return study


@pytest.mark.parametrize(
    ("table", "wanted", "column", "planted"),
    [
        ("cap_exclusion", {"cell": "instr_format"}, "steered_mean", 0.8),
        ("length_matched", {"cell": "instr_format"}, "steered_mean", 0.8),
        ("route_contrasts", {"cell": "demo_format"}, "difference_mean", -0.5),
        ("level_slopes", {}, "slope_mean", -0.12),
    ],
)
def test_a_read_recovers_the_planted_gain(study, table, wanted, column, planted):
    (row,) = study.rows("secondary", table, slot="ce", **wanted)
    assert row[column] == pytest.approx(planted, rel=0.1)


def test_reversed_anchors_leave_no_test_and_keep_their_balance(study):
    lane = {"cell": "conflict_format_fwd", "slot": "ce"}
    (unit,) = study.rows("stats", "units", **lane)
    (balance,) = study.rows("secondary", "conflict_balance", arm="steered", **lane)
    assert "ceiling shows B" in unit["untestable_reason"]
    assert (unit["n_post_exclusion"], balance["n"]) == (0, 36)


@pytest.mark.parametrize("name", ["f_by_type_pairs", "route_contrasts_pairs", "recency_load_pairs"])
def test_a_figure_plots_the_gain_and_says_so(study, name):
    plot = study.draw(name)
    axis = int(name == "recency_load_pairs")
    drawn = sorted(point[axis] for point in marked_points(plot.figure))
    assert drawn == sorted(plot.data["f_gain"].to_pylist()) and drawn[-1] > 0.8
    assert any("F_gain" in text.get_text() for text in texts(plot.figure))
    assert not layout_faults(plot.figure)
