"""Test the calibrated map and its nulls against slow, obvious versions and on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import distance

from benchmarks.calibration.mapshift import Study, layout_of, reads, simulate
from eps_dagster.kinds.patching.mapshift.nested_ridge import held_out_weights
from eps_dagster.kinds.patching.mapshift.ridge import Targets
from eps_dagster.kinds.patching.mapshift.shift import exchanged_cosines
from eps_dagster.kinds.patching.settings.mapshift import RidgeSettings
from tests.patching.test_mapshift_estimators import bank_layout

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("hidden", [5, 40])
def test_the_weights_are_those_of_nested_cross_validation_on_every_draw(hidden):
    rng, folds, settings = np.random.default_rng(0), np.arange(23) % 4 * 2, RidgeSettings()
    inputs, counts = rng.normal(9, 2, (23, hidden)), rng.integers(1, 5, 23)
    inputs[:, 1:] += inputs[:, :1]
    means = inputs + rng.normal(50, 3, inputs.shape)
    owners = np.repeat(np.arange(23), counts)
    z = (inputs - inputs[owners].mean(axis=0)) / inputs[owners].std(axis=0)

    def fit(left_out, penalty):
        rows = owners[~np.isin(folds[owners], left_out)]
        x, y = z[rows] - z[rows].mean(axis=0), means[rows]
        solver = np.linalg.solve(x.T @ x + penalty * np.eye(hidden), x.T)
        return (z - z[rows].mean(axis=0)) @ solver @ y + y.mean(axis=0), np.trace(x @ solver)

    def error(outer, penalty):
        return sum(
            (counts * np.square(fit([outer, inner], penalty)[0] - means).T)[:, folds == inner].sum()
            for inner in {*folds} - {outer}
        )

    targets = Targets(torch.tensor(means), torch.tensor(counts * 1.0), None)
    weights, fits = held_out_weights(torch.tensor(inputs), targets, folds, settings)
    for fold, found in fits.items():
        penalty = min(settings.penalties * hidden, key=lambda each: error(fold, each))
        expected, dof = fit([fold], penalty)
        assert (found.penalty, found.dof) == pytest.approx((penalty, dof))
        np.testing.assert_allclose(
            (weights.numpy() @ means)[folds == fold], expected[folds == fold]
        )


@pytest.mark.parametrize("unanswered", [(), ("a0@1",)])
def test_a_partners_prediction_is_made_without_the_pairs_own_anchors(unanswered):
    layout, rng = bank_layout("a", carriers=5, unanswered=unanswered), np.random.default_rng(0)
    (cell,), size = layout.cells, len(layout.folds)
    answers, realised = rng.normal(size=(size, 6)), rng.normal(size=(len(cell.a), 6))
    weights = rng.normal(size=(size, size)) * (layout.folds[:, None] != layout.folds)
    weights = weights[cell.b] - weights[cell.a]
    partners = cell.partners(2, rng)
    given = map(torch.tensor, (weights @ answers, weights, answers, realised))
    found = exchanged_cosines(cell, *given, partners)

    by_name, drawn = dict(zip(layout.context_ids, answers, strict=True)), [[], []]
    for draw, pair in np.argwhere(partners >= 0):
        own, other = (cell.pair_ids[each][-1] for each in (pair, partners[draw, pair]))
        exchanged = answers.copy()
        for place, name in enumerate(layout.context_ids):
            if name.endswith(own):
                same_value = [state for key, state in by_name.items() if key[:2] == name[:2]]
                exchanged[place] = by_name.get(name[:-1] + other, np.mean(same_value, axis=0))
        predicted = weights[partners[draw, pair]] @ exchanged
        drawn[draw].append(1 - distance.cosine(predicted, realised[pair]))
    expected = np.array([np.mean(each) for each in drawn])
    assert found.mean() == pytest.approx(expected.mean())
    assert np.ptp(found) == pytest.approx(5**0.5 * np.ptp(expected))


def test_a_folds_answers_reach_neither_its_weights_nor_its_penalty():
    states = simulate(Study(1, 15, mapped=0.5), np.random.default_rng(0))
    folds = layout_of(1, 15, 3).folds  # more than there are inner folds
    scales = torch.tensor(np.where(folds == 1, 99, 1))[:, None]
    spoilt = replace(states.answers, means=states.answers.means * scales)
    one, other = (
        held_out_weights(states.contexts, answers, folds, RidgeSettings())[0].numpy()
        for answers in (states.answers, spoilt)
    )
    np.testing.assert_array_equal(one[folds == 1], other[folds == 1])
    assert not one[np.ix_(folds == 1, folds == 1)].any() and not np.allclose(one, other)


def test_without_a_map_r_squared_is_zero_and_the_shift_keeps_to_its_band():
    rows = [reads("calibrated", Study(1, 5), run) for run in range(40)]
    assert -0.02 < np.mean([row["r2"] for row in rows]) < 0.005
    assert sum(not row["deranged_lo"] <= row["cosine"] <= row["deranged_hi"] for row in rows) <= 2
    assert reads("published", Study(1, 5), 0)["r2"] < -0.3


def test_a_planted_map_beats_every_null():
    row = reads("calibrated", Study(3, 12, mapped=1), 0)
    assert row["cosine"] > 1.5 * max(row["deranged_hi"], row["refit_max"]) > 0
    assert row["r2"] > 0.2 and row["lo"] > row["null_hi"] > 0.5 > row["null_lo"]


def test_four_carriers_get_no_deranged_band():
    row = reads("calibrated", Study(1, 4), 0)
    assert row["deranged_hi"] is None and None not in (row["cosine"], row["refit_max"])
