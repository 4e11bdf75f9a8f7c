from itertools import product

import numpy as np
import pytest
import torch

from eps_dagster.kinds.patching.probe import solver as probe_solver
from eps_dagster.kinds.patching.probe.logistic import fit_probe, held_out_auc
from eps_dagster.kinds.patching.probe.solver import held_out_logits
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

QUICK = ProbeSettings(epochs=40, permutations=200)


def noise(seed, carriers=6, layers=3, hidden=24):
    return torch.tensor(np.random.default_rng(seed).normal(size=(carriers, 2, layers, hidden)))


def planted(seed, layer, **shape):
    states = noise(seed, **shape)
    states[:, 1, layer] += 3.0
    return states


def slow_kernel(states, layer):
    contexts = states[:, :, layer].flatten(0, 1).numpy()
    features = (contexts - contexts.mean(axis=0)) / np.maximum(contexts.std(axis=0, ddof=1), 1e-6)
    return torch.tensor(features @ features.T / features.shape[1])


def slow_logits(states, swap, layer, settings):
    """Follow the recipe as stated: one fold at a time, by autograd and torch's own Adam."""
    kernel = slow_kernel(states, layer)
    labels = torch.tensor(np.stack([swap, ~swap], axis=1).ravel(), dtype=torch.float64)
    logits = []
    for carrier in range(len(states)):
        is_train = torch.arange(len(kernel)) // 2 != carrier
        seen = kernel[is_train][:, is_train]
        dual = torch.zeros(len(seen), dtype=torch.float64, requires_grad=True)
        bias = torch.zeros((), dtype=torch.float64, requires_grad=True)
        adam = torch.optim.Adam([dual, bias], lr=settings.learning_rate)
        for _ in range(settings.epochs):
            adam.zero_grad()
            fit = torch.nn.BCEWithLogitsLoss()(seen @ dual + bias, labels[is_train])
            (fit + settings.l2 / states.shape[2] * dual @ seen @ dual).backward()
            adam.step()
        logits.append((kernel[~is_train][:, is_train] @ dual + bias).detach().numpy())
    return np.array(logits)


def test_batched_fit_equals_one_fit_at_a_time():
    states, settings = noise(0, carriers=4, layers=2), ProbeSettings()
    swaps = np.array([[0, 0, 0, 0], [1, 0, 1, 1]], dtype=bool)
    kernels = torch.stack([slow_kernel(states, layer) for layer in range(2)])

    logits = held_out_logits(kernels, swaps, settings)
    auc = held_out_auc(states, swaps, settings)

    for (labelling, swap), layer in product(enumerate(swaps), range(2)):
        expected = slow_logits(states, swap, layer, settings)
        np.testing.assert_allclose(logits[labelling, layer], expected, atol=1e-6)
        is_positive = np.stack([swap, ~swap], axis=1)
        wins = [high > low for high in expected[is_positive] for low in expected[~is_positive]]
        assert auc[labelling, layer] == np.mean(wins)


def test_sharing_and_blocking_the_fits_changes_nothing(monkeypatch):
    states, settings = noise(1, carriers=5, layers=2), ProbeSettings(epochs=10)
    kernels = torch.stack([slow_kernel(states, layer) for layer in range(2)])
    swaps = np.random.default_rng(1).random((12, 5)) < 0.5
    alone = torch.cat([held_out_logits(kernels, swap[None], settings) for swap in swaps])

    torch.testing.assert_close(held_out_logits(kernels, swaps, settings), alone)
    monkeypatch.setattr(probe_solver, "_CPU_BLOCK", 24)
    torch.testing.assert_close(held_out_logits(kernels, swaps, settings), alone)


def test_carriers_that_are_alike_share_the_fits_with_as_many_swaps():
    states, settings = noise(2, carriers=1, layers=1).repeat(10, 1, 1, 1), ProbeSettings()
    swaps = np.random.default_rng(2).random((40, 10)) < 0.5
    swaps[0] = True
    # The bias has no gradient here, so rounding moves the logits, though not their order.
    logits = held_out_logits(slow_kernel(states, 0)[None], swaps, settings)[:, 0].numpy()
    is_positive = np.stack([swaps, ~swaps], axis=-1)
    positives, negatives = (logits[side].reshape(40, 10) for side in (is_positive, ~is_positive))
    expected = (positives[:, :, None] > negatives[:, None]).mean(axis=(1, 2))
    np.testing.assert_array_equal(held_out_auc(states, swaps, settings)[:, 0], expected)
    assert len(set(expected)) > 3


def test_a_planted_direction_is_found_at_its_layer():
    states = {"a-b": planted(0, 1), "b-c": planted(1, 1, carriers=4), "c-a": planted(2, 1)}
    fit = fit_probe(states, QUICK)

    assert (fit.positive, fit.best_layer, fit.max_auc) == (True, 1, 1.0)
    assert fit.auc == pytest.approx(np.mean(list(fit.auc_by_value_pair.values()), axis=0))
    assert fit.null_auc.shape == (200, 3)
    assert fit.band == np.percentile(fit.null_auc.max(axis=1), 97.5)


def test_noise_is_rarely_positive_although_the_best_layer_is_picked():
    settings = ProbeSettings(epochs=10, permutations=200)
    fits = [
        fit_probe({str(k): noise([seed, k], carriers=5, layers=12) for k in range(3)}, settings)
        for seed in range(40)
    ]
    assert np.mean([fit.max_auc for fit in fits]) > 0.6
    assert sum(fit.positive for fit in fits) <= 4


def test_states_that_repeat_across_carriers_are_read_perfectly():
    """At prefix-end the prefix seldom depends on the carrier."""
    fit = fit_probe({str(k): noise(k, carriers=1).repeat(7, 1, 1, 1) for k in range(3)}, QUICK)
    assert fit.auc.tolist() == [1.0] * 3
    assert fit.positive


@pytest.mark.parametrize("rounding", [0.0, 1e-6])
@pytest.mark.parametrize("carriers_differ", [True, False])
def test_identical_sides_score_a_half_under_every_labelling(carriers_differ, rounding):
    states = noise(3, carriers=8) if carriers_differ else noise(3, carriers=1).repeat(8, 1, 1, 1)
    states[:, 1] = states[:, 0] * (1 + rounding)
    fit = fit_probe({"a-b": states}, QUICK)
    assert set(fit.auc) | set(fit.null_auc.ravel()) == {0.5}
    assert not fit.positive


def test_a_layer_with_identical_sides_scores_a_half_beside_layers_that_differ():
    states = planted(4, 2)
    states[:, 1, 0] = states[:, 0, 0] * (1 + 1e-6)
    fit = fit_probe({"a-b": states}, QUICK)
    assert {fit.auc[0], *fit.null_auc[:, 0]} == {0.5}
    assert fit.auc[2] == 1.0


def test_the_order_of_carriers_sides_and_value_pairs_does_not_matter():
    states = {"a-b": noise(5), "b-c": noise(6)}
    fit = fit_probe(states, QUICK)
    reordered = fit_probe({name: sides.flip(0, 1) for name, sides in states.items()}, QUICK)

    np.testing.assert_array_equal(reordered.auc, fit.auc)
    reversed_fit = fit_probe(dict(reversed(states.items())), QUICK)
    np.testing.assert_array_equal(reversed_fit.null_auc, fit.null_auc)


def test_the_two_directions_of_a_two_value_cell_count_once():
    forth = noise(9)
    one, both = (
        fit_probe({"a-b": forth}, QUICK),
        fit_probe({"a-b": forth, "b-a": forth.flip(1)}, QUICK),
    )
    np.testing.assert_array_equal(both.null_auc, one.null_auc)
    np.testing.assert_array_equal(both.auc_by_value_pair["b-a"], one.auc)


def test_a_perfect_score_that_only_equals_the_band_is_not_positive():
    fit = fit_probe({"a-b": planted(7, 0, carriers=2).half()}, QUICK)
    assert (fit.max_auc, fit.band, fit.positive) == (1.0, 1.0, False)


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu():
    on_cpu, on_gpu = (fit_probe({"a-b": planted(8, 1).to(at)}, QUICK) for at in ("cpu", "cuda"))
    np.testing.assert_array_equal(on_gpu.auc, on_cpu.auc)
    np.testing.assert_allclose(on_gpu.null_auc, on_cpu.null_auc, atol=0.06)


@pytest.mark.parametrize(
    ("states", "complaint"),
    [
        ({}, "at least one value-pair"),
        ({"a-b": noise(0, carriers=1)}, "2 or more carriers"),
        ({"a-b": noise(0) * np.inf}, "not all finite"),
        ({"a-b": noise(0), "b-c": noise(0, layers=2)}, "same layers"),
    ],
)
def test_unusable_states_are_refused(states, complaint):
    with pytest.raises(ValueError, match=complaint):
        fit_probe(states, QUICK)
