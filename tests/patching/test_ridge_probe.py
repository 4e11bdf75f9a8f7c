"""Test the calibrated probe and its value transfer."""

from itertools import permutations

import numpy as np
import pytest
import torch

from benchmarks.calibration.probe import Cell, simulate
from eps_dagster.kinds.patching.probe import ridge as ridge_probe
from eps_dagster.kinds.patching.probe.design import distinct_pairs
from eps_dagster.kinds.patching.probe.ridge import Kernels, fit_ridge_probe, held_out_scores
from eps_dagster.kinds.patching.probe.value_transfer import held_out_transfer
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings
from tests.support.studies import bank_rows

QUICK = ProbeSettings(permutations=20)


def prepared(cell, effect=0, seed=0):
    states, design = simulate(cell, effect, np.random.default_rng(seed)), distinct_pairs(cell.keys)
    return design, Kernels.of(np.array([states[key] for key in design.keys]))


def test_the_scores_are_those_of_one_ridge_fit_for_each_fold(monkeypatch):
    monkeypatch.setattr(ridge_probe, "_BLOCK", 200)
    rng = np.random.default_rng(0)
    states = rng.normal(3, 2, (15, 1, 7))
    z = (states[:, 0] - states[:, 0].mean(axis=0)) / states[:, 0].std(axis=0, ddof=1)
    x = np.hstack([z / 7**0.5, np.ones((15, 1))])
    chains = np.array([rng.permutation(15).reshape(5, 3) for _ in range(3)])
    given = torch.from_numpy(chains)
    found = held_out_scores(Kernels.of(states), 0, given[..., :2], given[..., 1:], QUICK)
    for labelling, carrier in np.ndindex(3, 5):
        seen = x[np.delete(chains[labelling], carrier, axis=0)[:, :2].ravel()]
        w = np.linalg.solve(seen.T @ seen / 8 + 0.01 * np.eye(8), seen.T @ ([-1, 1] * 4) / 8)
        expected = x[chains[labelling, carrier, 1:]] @ w
        np.testing.assert_allclose(found[labelling, carrier], expected, atol=1e-9)


def test_no_state_is_at_two_carriers_or_on_both_sides():
    assert not distinct_pairs(Cell(3, 12, prefixes=1).keys).pairs
    assert distinct_pairs(Cell(3, 12, prefixes=5).keys).num_carriers == 5
    rng = np.random.default_rng(0)
    for _ in range(50):
        key = {(v, at): str(rng.integers(14)) for v in "abc" for at in "123456"}
        keys = {(a, b): {at: (key[a, at], key[b, at]) for at in "123456"} for a, b in ("ab", "bc")}
        design, holders = distinct_pairs(keys), {}
        for values, own in design.pairs.items():
            for at, (a, b) in own.items():
                assert a != b and (design.keys[a], design.keys[b]) == keys[values][at]
                assert holders.setdefault(a, at) == holders.setdefault(b, at) == at
        for order in design.relabellings(QUICK) if design.pairs else ():
            assert [holders[state] for state in order] == [holders[n] for n in range(len(order))]


def test_a_null_draw_is_the_probe_of_states_whose_values_were_permuted():
    design = distinct_pairs(Cell(3, 5).keys)
    states = np.random.default_rng(0).normal(size=(15, 2, 16))
    orders, fit = design.relabellings(QUICK), fit_ridge_probe(design, Kernels.of(states), QUICK)
    assert orders[0].tolist() == list(range(15))
    assert {tuple(row) for row in orders[:, design.exchangeable[0]]} == set(
        permutations(design.exchangeable[0])
    )
    moved = fit_ridge_probe(design, Kernels.of(states[orders[3]]), QUICK)
    np.testing.assert_allclose(fit.null_auc[2], moved.auc)


@pytest.mark.parametrize(
    ("cell", "verdict"),
    [
        (Cell(2, 5), None),
        (Cell(2, 6), None),
        (Cell(2, 7), True),
        (Cell(3, 3), None),
        (Cell(3, 4), True),
        (Cell(3, 12, prefixes=3), None),
    ],
)
def test_a_probe_that_could_never_be_positive_has_no_verdict(cell, verdict):
    fit = fit_ridge_probe(*prepared(cell, effect=3), ProbeSettings())
    assert (fit.max_auc, fit.positive, fit.band is None) == (1, verdict, verdict is None)
    on_noise = fit_ridge_probe(*prepared(cell), ProbeSettings())
    assert on_noise.positive is (None if verdict is None else False)


def test_the_p_value_counts_the_true_labels_and_their_mirror():
    fit = fit_ridge_probe(*prepared(Cell(2, 7), effect=3), ProbeSettings())
    assert (fit.p_value, fit.best_layer) == (2 / 128, 1)
    assert fit_ridge_probe(*prepared(Cell(3, 12), effect=3), QUICK).p_value == 1 / 41


def test_sides_that_differ_by_rounding_tie():
    design = distinct_pairs(Cell(2, 8).keys)
    states = np.random.default_rng(0).normal(size=(8, 1, 16)).repeat(2, axis=0)
    states[1::2] *= 1 + 1e-6
    fit = fit_ridge_probe(design, Kernels.of(states), QUICK)
    assert (set(fit.null_auc.ravel()), fit.max_auc, fit.positive) == ({0.5}, 0.5, False)
    with pytest.raises(ValueError, match="not all finite"):
        Kernels.of(states * np.inf)


def test_the_transfer_is_a_half_on_noise_however_many_layers_there_are():
    design, rng = distinct_pairs(Cell(3, 6).keys), np.random.default_rng(0)
    noise = (Kernels.of(rng.normal(size=(18, 12, 32))) for _ in range(40))
    aucs = [held_out_transfer(design, kernels, QUICK)[0] for kernels in noise]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06)
    auc, test = held_out_transfer(*prepared(Cell(3, 12), effect=1), QUICK)
    assert auc > 0.9 > test.band and test.p_value == 1 / 41
    assert held_out_transfer(*prepared(Cell(2, 12)), QUICK) == (None, (None, None))


def test_a_study_says_why_a_unit_has_no_verdict(lab):
    questions = {str(n): f"Question {n}?" for n in range(5)}
    rows = [row for row in bank_rows(questions) if row["value"] != "newt"]
    lab.write(rows=rows, slots=["ce", "pe"])
    lab.build(until="probe")
    pet, pet_prefix, voice, voice_prefix = lab.sql(
        "select probe_positive, n_carriers, max_auc, skipped_reason, untestable_reason "
        "from probes order by cell, slot"
    )
    assert pet[:2] == (None, 5) and "5 distinct carriers" in pet[4]
    assert voice[0] is not None and voice[3:] == (None, None)
    for prefix_end in (pet_prefix, voice_prefix):
        assert prefix_end[:3] == (None,) * 3 and "no state can be held out" in prefix_end[3]
