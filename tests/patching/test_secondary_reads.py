"""Each read recovers what was planted, and nothing where nothing was."""

import pytest

from eps_dagster.kinds.patching.steps.secondary import results_survive_the_cap
from tests.patching.page_checks import layout_faults, marked_points, texts
from tests.patching.planted_study import PlantedStudy

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CELLS = (
    *("instr_format", "demo_format", "conflict_format_fwd", "conflict_format_rev"),
    *("recency_instr_format_d3", "recency_instr_format_d5", "load_instr_format_l5"),
    *("persona_prompted", "persona_role_header", "verbosity", "fact_user_name", "filler_swap"),
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    quick = {"stats": {"bootstrap_draws": 500}, "probe": {"permutations": 20, "epochs": 30}}
    study = PlantedStudy(tmp_path_factory.mktemp("planted"), CELLS, layers=4, **quick)
    study.run("probe", "f_act", "pair_anchors", "f_cells", "stats", "draw_reads", "secondary")
    return study


@pytest.fixture(scope="module")
def plots(study):
    return {name: study.draw(name) for name in study.figures()[3:]}  # after the headline ones


def one(study, table, asset="secondary", **wanted):
    (row,) = study.rows(asset, table, **wanted)
    return row


def near(value, tolerance=0.04):
    return pytest.approx(value, abs=tolerance)


def test_cap_hits_are_counted_at_both_caps(study):
    row = one(study, "draw_rates", cell="verbosity", arm="anchors")
    assert (row["base_cap"], row["raised_cap"]) == (2048, 4096)
    assert (row["n_draws"], row["n_hit_base_cap"], row["n_hit_raised_cap"]) == (360, 144, 72)
    assert one(study, "draw_rates", cell="instr_format", arm="anchors")["n_hit_base_cap"] == 0


def test_sufficiency_is_counted_by_value_in_the_cells_over_the_trigger(study):
    rows = study.rows("secondary", "cap_sufficiency")
    assert [(row["cell"], row["raised_share"]) for row in rows] == [("verbosity", 0.2)] * 6
    assert {(row["stage"], row["n_draws"]) for row in rows} == {("anchors", 120), ("grid", 360)}


def test_borrowed_anchors_are_audited_once(study):
    anchors = study.rows("draw_reads", "audits", stage="anchors")
    assert len({row["rollout_id"] for row in anchors}) == len(anchors) == 360 * 10 + 720


def test_only_cap_hits_are_left_out_of_the_restricted_analysis(study):
    for cell, n_scored in {"verbosity": 4, "instr_format": 5}.items():
        full = study.rows("f_cells", "f_cells", cell=cell)
        part = study.rows("draw_reads", "f_cells_without_cap_hits", cell=cell)
        assert {row["n_scored"] for row in part} == {n_scored}
        for column in ("f_beh", "f_act", "separation"):
            same = {a[column] == b[column] for a, b in zip(full, part, strict=True)}
            assert same == {n_scored == 5}
    row = one(study, "cap_exclusion", cell="verbosity", slot="ce")
    assert (row["steered_mean"], row["causal_verdict"]) == (near(0.45), "positive")
    assert results_survive_the_cap(study.shard("secondary", "all"), None, None).passed


def test_a_control_cell_has_a_disruption_read_and_no_f(study):
    rows = study.rows("secondary", "disruption")
    (hurt,) = [row for row in rows if row["excess_incoherence_mean"] != 0]
    assert (hurt["cell"], hurt["slot"], hurt["arm"]) == ("filler_swap", "ce", "steered")
    assert (hurt["is_control"], hurt["n"], hurt["anchor_incoherence"]) == (True, 36, 0)
    assert [hurt["excess_incoherence_lo"], hurt["excess_flagged_hi"]] == pytest.approx([0.2, 0.2])
    rates = one(study, "draw_rates", cell="filler_swap", slot="ce", arm="steered")
    assert (rates["n_repetition"], rates["n_flagged"], rates["n_script"]) == (36, 36, 0)
    assert study.rows("secondary", "pair_effects", cell="filler_swap") == []


def test_the_balance_shows_that_the_examples_won_and_which_way_the_patch_moved_it(study):
    row = one(study, "conflict_balance", cell="conflict_format_rev", slot="ce", arm="steered")
    assert (row["floor_balance"], row["ceiling_balance"]) == (near(0.7), near(-0.7))
    assert (row["shift_mean"], row["patched_balance"]) == (near(-0.84), near(-0.14))
    unit = one(study, "units", "stats", cell="conflict_format_rev", slot="ce")
    for part in ("mean", "lo", "hi"):
        assert row[f"normalised_{part}"] == pytest.approx(unit[f"steered_{part}"])
    null = one(study, "conflict_balance", cell="conflict_format_rev", slot="ce", arm="crosstype")
    assert null["shift_lo"] < 0 < null["shift_hi"]


def test_a_route_is_set_against_its_reference(study):
    row = one(study, "route_contrasts", cell="demo_format", slot="ce")
    assert (row["reference"], row["difference_mean"]) == ("instr_format", near(-0.5))
    assert -0.55 < row["difference_lo"] < row["difference_hi"] < -0.45
    null = one(study, "route_contrasts", cell="demo_format", slot="pe")
    assert null["difference_lo"] < 0 < null["difference_hi"]
    empty = one(study, "route_contrasts", cell="persona_role_header", slot="ce")
    assert (empty["steered_mean"], empty["difference_mean"]) == (None, None)


def test_depth_has_its_slope_and_load_has_none(study):
    depth = one(study, "level_slopes", series="recency_instr_format_dN", slot="ce")
    assert (depth["n"], depth["slope_mean"]) == (36, near(-0.12, 0.01))
    assert depth["slope_hi"] < 0
    load = one(study, "level_slopes", series="load_instr_format_lN", slot="ce")
    assert load["slope_lo"] < 0 < load["slope_hi"]


def test_a_breakout_finds_the_donor_that_moves_its_null(study):
    rows = study.rows("secondary", "null_breakouts", cell="fact_user_name", slot="ce")
    shuffled = {row["donor"]: row["f_beh_mean"] for row in rows if row["arm"] == "shuffled"}
    assert shuffled == {"v1": near(0.5, 0.06), "v2": near(0, 0.06), "v3": near(0, 0.06)}
    assert all(row["pooled_excludes_zero"] for row in rows if row["arm"] == "shuffled")
    inert = study.rows("secondary", "null_breakouts", arm="crosstype")
    assert sum(row["pooled_excludes_zero"] for row in inert) <= 0.2 * len(inert)


def test_f_act_and_its_agreement_appear_only_at_the_layers_that_follow_the_patch(study):
    rows = study.rows("secondary", "f_act_layers", cell="instr_format", slot="ce", arm="steered")
    assert [row["f_act_mean"] for row in rows] == near([0, 0, 0.8, 0.8])
    assert [row["is_read_layer"] for row in rows] == [False, False, False, True]
    agreement = study.rows("secondary", "act_agreement", arm="steered")
    assert [row["p"] < 0.01 for row in agreement] == [False, False, True, True]
    assert agreement[-1]["n_units"] == 20  # not the control, nor the cell without separation
    assert agreement[-1]["rho"] > 0.85


def test_the_length_matched_recount_keeps_pairs_up_to_the_limit(study):
    row = one(study, "length_matched", cell="instr_format", slot="ce")
    assert (row["n"], row["full_n"], row["steered_mean"]) == (12, 36, near(0.8))
    assert row["len_delta_p"] > 0.01


def test_repeated_prefixes_are_not_probed_unless_as_published(study, tmp_path):
    options = {"estimators": "calibrated", "probe": {"permutations": 40}}
    calibrated = PlantedStudy(tmp_path, ("instr_format", "verbosity"), layers=4, **options)
    calibrated.run("probe")
    probes = calibrated.rows("probe", "probes", cell="instr_format")
    assert [probe["probe_positive"] for probe in probes] == [True, None]
    probes = study.rows("probe", "probes", cell="instr_format")
    assert [(p["sees_duplicates"], p["duplicate_share"]) for p in probes] == [(False, 0), (True, 1)]
    units = study.rows("stats", "units", cell="instr_format")
    assert [unit["probe_sees_duplicates"] for unit in units] == [False, True]


def test_transfer_needs_value_pairs_that_share_a_value(study):
    assert one(study, "probes", "probe", cell="verbosity", slot="ce")["transfer_auc_held_out"] > 0.8
    unchained = one(study, "probes", "probe", cell="conflict_format_fwd", slot="ce")
    assert (unchained["transfer_auc"], unchained["transfer_auc_held_out"]) == (None, None)


def test_no_figure_has_text_that_overlaps_or_leaves_the_page(plots):
    assert len(plots) == 16
    assert {name: faults for name, p in plots.items() if (faults := layout_faults(p.figure))} == {}


@pytest.mark.parametrize(
    ("name", "columns", "axis"),
    [
        ("route_contrasts", ["steered_mean"], 0),
        ("route_contrasts_pairs", ["f_beh"], 0),
        ("conflict_balance", ["shift_mean", "normalised_mean"], 0),
        ("conflict_balance_pairs", ["delta_shift", "f_beh"], 0),
        ("anchor_separation", ["separation"], 0),
        ("recency_load", ["steered_mean"], 1),
        ("recency_load_pairs", ["f_beh"], 1),
    ],
)
def test_the_marks_are_the_stored_numbers_and_a_missing_one_has_none(plots, name, columns, axis):
    stored = [value for column in columns for value in plots[name].data[column].drop_null()]
    drawn = [point[axis] for point in marked_points(plots[name].figure)]
    assert sorted(drawn) == sorted(value.as_py() for value in stored)
    assert drawn


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("probe_layers", "not probed"),
        ("probe_curves_pe", "not probed"),
        ("f_act_layers", "untestable"),
        ("route_contrasts", "no pair kept"),
        ("length_matched", "no pair kept"),
        ("diagnostics", "not run"),
    ],
)
def test_an_empty_unit_says_so(plots, name, words):
    assert words in [text.get_text() for text in texts(plots[name].figure)]


def test_depth_is_a_fraction_and_the_full_attention_layer_is_marked(plots):
    axes = plots["probe_layers"].figure.axes[0]
    (marks,) = axes.collections
    assert [segment[0, 0] for segment in marks.get_segments()] == [3 / 4]  # as `layers_at` has it
    assert axes.images[0].get_extent()[:2] == pytest.approx([-1 / 8, 7 / 8])
