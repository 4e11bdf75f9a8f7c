"""Test each read of the map on planted states and against a slow, obvious version."""

from itertools import product

import numpy as np
import pytest
import torch

from eps_dagster.kinds.patching.mapshift import products
from eps_dagster.kinds.patching.mapshift.battery import Battery
from eps_dagster.kinds.patching.mapshift.choice import ForcedChoice, null_pairings
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.layout import ALL_CELLS, derangements, lay_out
from eps_dagster.kinds.patching.mapshift.ridge import Targets, identity_with_bias, out_of_fold
from eps_dagster.kinds.patching.mapshift.shift import deranged_cosines
from eps_dagster.kinds.patching.mapshift.skill import similarities, true_ranks
from eps_dagster.kinds.patching.mapshift.tables import pool_cells
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings, RidgeSettings
from eps_dagster.stats import clustered_mean

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SETTINGS = MapShiftSettings(choice_null_draws=200, bootstrap_draws=200, shift_null_draws=200)
ARMS = ("steered", "shuffled", "crosstype")


def bank_layout(cells=("a", "b", "c", "d"), carriers=8, values=3, unanswered=()):
    contexts, pairs = [], []
    for cell, carrier, value in product(cells, map(str, range(carriers)), range(values)):
        a, b = (f"{cell}{each % values}@{carrier}" for each in (value, value + 1))
        place = {"cell": cell, "carrier": carrier}
        contexts.append(place | {"context_id": a})
        pairs.append(
            place
            | {"pair_id": a, "context_a": a, "context_b": b, "is_intact": True}
            | {"value_a": value, "value_b": (value + 1) % values}
        )
    return lay_out(contexts, pairs, {row["context_id"] for row in contexts} - set(unanswered))


def targets_of(draws):
    """Build the targets from each context's [draws, hidden]."""
    return Targets(
        torch.tensor(np.array([each.mean(axis=0) for each in draws])),
        torch.tensor([len(each) for each in draws]).double(),
        torch.tensor([np.square(each - each.mean(axis=0)).sum() for each in draws]),
    )


def planted_states(layout, signal, hidden=12, seed=0):
    """Answers are `signal` times a rotation of the context, plus noise. The steered arm answers as
    B does, and the nulls as A."""
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(len(layout.folds), hidden))
    ideal = signal * np.roll(contexts, 1, axis=1) + 1
    draws = rng.normal(ideal[:, None], 0.3, (len(ideal), 4, hidden))
    reached = {arm: [] for arm in ARMS}
    for cell, arm in product(layout.cells, ARMS):
        reached[arm].append(rng.normal(ideal[cell.b if arm == "steered" else cell.a], 0.15))
    patched = {arm: torch.tensor(np.concatenate(cells)) for arm, cells in reached.items()}
    halves = (torch.tensor(half.mean(axis=1)) for half in np.split(draws, 2, axis=1))
    return LayerStates(torch.tensor(contexts), targets_of(draws), *halves, patched)


def pooled_reads(signal):
    layout = bank_layout()
    tables = Battery(layout, SETTINGS, 0.95, "cpu").run(
        0, planted_states(layout, signal), refit=True
    )

    def read(table, **wanted):
        wanted |= {"cell": ALL_CELLS}
        (row,) = [row for row in tables[table].to_pylist() if wanted.items() <= row.items()]
        return row

    return read


def primal(x, y, queries, settings):
    """Fit with one row per draw, and one explicit hat matrix per penalty."""
    centre, scale = x.mean(axis=0), x.std(axis=0) + 1e-9
    z, centred, tried = (x - centre) / scale, y - y.mean(axis=0), []
    for penalty in np.logspace(-2, 4, 13):
        solver = np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T)
        dof, residuals = np.trace(z @ solver), centred - z @ solver @ centred
        if dof <= settings.max_dof_share * len(x):
            tried.append((np.square(residuals).sum() / (len(x) - dof) ** 2, penalty, dof, solver))
    _, penalty, dof, solver = min(tried, key=lambda each: each[0])
    return (queries - centre) / scale @ solver @ centred + y.mean(axis=0), penalty, dof


@pytest.mark.parametrize(("hidden", "most_draws"), [(6, 5), (50, 5), (50, 1)])
def test_the_weighted_dual_is_the_primal_on_every_draw(hidden, most_draws, monkeypatch):
    monkeypatch.setattr(products, "_STRIP", 8)
    rng, folds = np.random.default_rng(0), np.arange(30) % 3
    inputs = rng.normal(100, np.geomspace(0.1, 10, hidden), (30, hidden)).astype(np.float32)
    inputs[:, 0], inputs[3] = 7.3, inputs[4]  # a constant feature, and a repeated context
    inputs = inputs.astype(float)
    ideal = (inputs - 100) @ rng.normal(0, 0.1, (hidden, hidden)) + 1e3
    draws = [rng.normal(each, 2, (rng.integers(1, most_draws + 1), hidden)) for each in ideal]
    owners = np.repeat(np.arange(30), [len(each) for each in draws])

    predicted, fits = out_of_fold(torch.tensor(inputs), targets_of(draws), folds, RidgeSettings())
    biased = identity_with_bias(torch.tensor(inputs), targets_of(draws), folds)
    for fold, fit in fits.items():
        rows, held = folds[owners] != fold, folds == fold
        x, y = inputs[owners][rows], np.concatenate(draws)[rows]
        # The constant feature is left out: in the primal it would be rounding error over 1e-9.
        expected, penalty, dof = primal(x[:, 1:], y, inputs[held, 1:], RidgeSettings())
        np.testing.assert_allclose(predicted[held], expected, rtol=0, atol=1e-6)
        assert (fit.n_rows, fit.penalty, fit.dof) == pytest.approx((len(x), penalty, dof))
        np.testing.assert_allclose(biased[held], inputs[held] + (y - x).mean(axis=0))


def test_a_planted_map_is_found_by_every_read_and_by_no_baseline_or_null():
    read = pooled_reads(signal=1)
    assert read("skill", predictor="map")["r2"] > 0.95
    assert read("retrieval", predictor="map", metric="euclidean", k=1)["hit_rate"] > 0.95
    choice = read("choice", predictor="map", metric="cosine")
    assert choice["lo"] > 0.95
    assert 0.35 < choice["null_lo"] < 0.5 < choice["null_hi"] < 0.65
    for baseline in ("identity", "identity_bias"):
        assert read("skill", predictor=baseline)["r2"] < 0
        assert read("choice", predictor=baseline, metric="euclidean")["accuracy"] == pytest.approx(
            0.5, abs=0.1
        )
    shift = read("shift", arm="steered", predictor="map")
    assert shift["cosine"] > 0.95
    assert -0.15 < shift["deranged_lo"] < shift["deranged_hi"] < 0.15
    assert -0.3 < shift["refit_min"] < shift["refit_max"] < 0.3
    assert read("shift", arm="steered", predictor="full_swap")["cosine"] > 0.95
    assert abs(read("shift", arm="shuffled", predictor="map")["cosine"]) < 0.1


def test_without_a_map_every_read_is_at_chance():
    read = pooled_reads(signal=0)
    assert -0.05 < read("skill", predictor="map")["r2"] < 0.01
    retrieval = read("retrieval", predictor="map", metric="cosine", k=10)
    assert retrieval["hit_rate"] == pytest.approx(retrieval["chance"], abs=0.06)
    choice = read("choice", predictor="map", metric="euclidean")
    assert choice["accuracy"] == pytest.approx(0.5, abs=0.06)
    shift = read("shift", arm="steered", predictor="map")
    assert shift["deranged_lo"] < 0 < shift["deranged_hi"]
    assert abs(shift["cosine"]) < 0.1  # three standard errors
    # With a shared floor this would be about 0.4.
    assert abs(read("shift", arm="steered", predictor="full_swap")["cosine"]) < 0.1


def test_without_a_map_the_forced_choice_seldom_leaves_its_band():
    layout, outside = bank_layout(), 0
    choice = ForcedChoice(layout.cells, SETTINGS, 0.95, "cpu")
    for seed in range(100):
        states = planted_states(layout, signal=0, seed=seed)
        mapped, _ = out_of_fold(states.contexts, states.answers, layout.folds, SETTINGS.ridge)
        pooled = choice.score(similarities(mapped, states.answers.means)["euclidean"][..., None])[
            0
        ][-1]
        outside += not pooled["null_lo"] <= pooled["accuracy"] <= pooled["null_hi"]
    assert 1 <= outside <= 10


def test_similarities_and_ranks_by_hand():
    near = similarities(torch.tensor([[3.0, 4], [0, 0]]), torch.tensor([[6.0, 8], [0, 1]]))
    np.testing.assert_allclose(near["cosine"], [[1, 0.8], [np.nan, np.nan]])
    np.testing.assert_allclose(near["euclidean"], [[-25, -18], [-100, -1]])
    similarity = np.array([[0.5, 0.9, 0.5 + 1e-12], [0.1, 0.2, 0.0], [0.0, 1.0, np.nan]])
    np.testing.assert_array_equal(true_ranks(torch.tensor(similarity)), [2.5, 1, np.nan])


def test_the_forced_choice_is_its_trials_counted_one_by_one():
    layout = bank_layout(cells="ab", carriers=5, unanswered=["a0@1"])  # so partners go missing
    s = np.random.default_rng(0).integers(4, size=(29, 29)).astype(float)  # with many ties

    def wins(a, b, own, other):
        return int(s[a, own] > s[a, other]) + int(s[b, other] > s[b, own])

    rng, observed, null = np.random.default_rng(SETTINGS.seed), [], [[] for _ in range(200)]
    for cell in layout.cells:
        sides = list(zip(cell.a, cell.b, strict=True))
        for (a, b), carrier in zip(sides, cell.carriers, strict=True):
            observed.append((f"{cell.name}{carrier}", wins(a, b, a, b) / 2))
        partners, is_swapped = null_pairings(cell, 200, rng)
        for draw, pair in np.argwhere(partners >= 0):
            partner = partners[draw, pair]
            assert cell.value_pairs[partner] == cell.value_pairs[pair] and partner != pair
            answers = sides[partner][:: -1 if is_swapped[draw, pair] else 1]
            null[draw].append(wins(*sides[pair], *answers) / 2)

    scorings = torch.tensor(np.stack([s.T, s], axis=-1))
    found = ForcedChoice(layout.cells, SETTINGS, 0.9, "cpu").score(scorings)[1][-1]
    expected = clustered_mean(observed, draws=200, seed=SETTINGS.seed, confidence=0.9)
    band = np.percentile([np.mean(each) for each in null], [5, 95])
    assert [found[name] for name in ("n_pairs", "accuracy", "lo", "hi", "null_lo", "null_hi")] == (
        pytest.approx([28, expected.mean, expected.lo, expected.hi, *band])
    )


def test_the_two_directions_of_a_two_value_cell_swap_together():
    (cell,) = bank_layout(cells="a", values=2).cells
    _, is_swapped = null_pairings(cell, 50, np.random.default_rng(0))
    assert (is_swapped[:, 0::2] == is_swapped[:, 1::2]).all()
    assert (is_swapped[:, 0] != is_swapped[:, 2]).any()


def test_the_deranged_shift_skips_missing_pairs_and_partners():
    predicted = torch.tensor([[1.0, 0], [0, 2], [3, 4]])
    realised = torch.tensor([[0.0, 5], [1, 0], [np.nan, np.nan]])
    partners = np.array([[1, 2, 0], [2, -1, 1], [-1, -1, 0]])
    np.testing.assert_allclose(deranged_cosines(predicted, realised, partners), [0.8, 0.8, np.nan])


def test_cells_count_alike_and_only_the_pooled_cells_enter_the_null():
    named = {"layer": 0, "arm": "steered", "predictor": "map"}
    cells = {"a": (0.2, 30), "b": (0.8, 3), "c": (None, 0)}
    rows = [named | {"cell": c, "cosine": cosine, "n_pairs": n} for c, (cosine, n) in cells.items()]
    draws = {"a": [0.0, 0.2], "b": [0.2, None], "other": [9.0, 9.0]}
    nulls = [{"cell": c, "layer": 0, "kind": "refit", "cosines": each} for c, each in draws.items()]
    (pooled,) = pool_cells("abc", rows, nulls, 0.95)
    assert [pooled[name] for name in ("cosine", "n_cells", "refit_min", "refit_max")] == (
        pytest.approx([0.5, 2, 0.1, 0.2])
    )
    assert pooled["deranged_lo"] is None


def test_folds_follow_the_carriers_as_text_and_derangements_fix_nothing():
    layout = bank_layout(cells="a", carriers=11, values=2, unanswered=["a0@1", "a1@1"])
    assert layout.folds[::2].tolist() == [0, 3, 4, 5, 6, 7, 8, 9, 10, 2]
    assert len({*map(tuple, derangements(4, 200, np.random.default_rng(0)))}) == 9
