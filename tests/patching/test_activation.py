import numpy as np
import pytest

from eps_dagster.kinds.patching.activation import Swap

pytestmark = pytest.mark.filterwarnings("error")


def activation_fraction(patched, floor, ceiling):
    return Swap(floor, ceiling).fraction(patched)


def one_layer(*draws):
    return np.array(draws, dtype=np.float64)[:, None, :]


def test_worked_value_splits_the_floor_into_even_and_odd_draws():
    floor = one_layer([-1, 0], [0, 2], [1, 0])  # even (0, 0), odd (0, 2)
    fraction = activation_fraction(one_layer([1, 0], [3, 0]), floor, one_layer([4, 0]))
    # (2, 0).(4, -2) / 20 and (2, -2).(4, 0) / 16
    assert fraction.tolist() == pytest.approx([(0.4 + 0.5) / 2])


def test_each_layer_gets_its_own_unclipped_fraction():
    start, axis = np.random.default_rng(0).normal(size=(2, 1, 4, 16))
    fractions = np.array([-0.5, 0.0, 1.0, 1.7])
    patched = start + fractions[:, None] * axis
    result = activation_fraction(patched, start.repeat(2, axis=0), start + axis)
    assert result == pytest.approx(fractions)


def test_floor_noise_does_not_pass_for_an_effect():
    patched, floor, ceiling = np.random.default_rng(1).normal(size=(3, 4, 50, 512))
    # Were the floor's mean shared by shift and axis, this would come to a half.
    assert abs(activation_fraction(patched, floor, ceiling).mean()) < 0.02


def test_half_precision_states_do_not_overflow():
    floor = np.zeros((2, 1, 64), np.float16)
    fraction = activation_fraction(floor + 30_000, floor, floor + 60_000)
    assert (fraction.dtype, fraction.tolist()) == (np.float64, [0.5])


@pytest.mark.parametrize("draws", [(0, 2, 1), (1, 1, 1), (1, 2, 0)])
def test_too_few_draws_leave_every_layer_undefined(draws):
    rng = np.random.default_rng(2)
    fraction = activation_fraction(*(rng.normal(size=(n, 3, 4)) for n in draws))
    assert np.isnan(fraction).tolist() == [True] * 3


def test_a_zero_axis_or_an_overflowed_state_leaves_only_its_layer_undefined():
    floor, ceiling, patched = np.zeros((2, 3, 2)), np.ones((1, 3, 2)), np.ones((1, 3, 2))
    ceiling[:, 0] = 0
    patched[:, 1] = np.inf
    np.testing.assert_equal(activation_fraction(patched, floor, ceiling), [np.nan, np.nan, 1.0])


def test_states_of_different_shapes_are_refused():
    with pytest.raises(ValueError, match="draws, layers, hidden"):
        activation_fraction(np.ones((1, 1, 4)), np.ones((2, 3, 4)), np.ones((1, 3, 4)))
