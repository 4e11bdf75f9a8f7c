import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eps_dagster.stats import holm


@pytest.mark.parametrize(
    ("raw", "adjusted"),
    [
        ([], []),
        ([0.04, 0.01, 0.03, 0.005], [0.06, 0.03, 0.06, 0.02]),
        ([0.02, 0.02], [0.04, 0.04]),
        ([0.6, 0.9], [1.0, 1.0]),
    ],
)
def test_worked_values(raw, adjusted):
    assert holm(raw).tolist() == pytest.approx(adjusted)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(0, 0.1), max_size=8))
def test_rejects_what_the_step_down_procedure_rejects(raw):
    remaining = dict(enumerate(raw))
    while remaining and min(remaining.values()) * len(remaining) < 0.05:
        del remaining[min(remaining, key=remaining.get)]
    assert [p >= 0.05 for p in holm(raw)] == [index in remaining for index in range(len(raw))]


@pytest.mark.parametrize("bad", [None, float("nan"), -0.1, 1.1])
def test_anything_but_a_p_value_is_refused(bad):
    with pytest.raises(ValueError, match="between 0 and 1"):
        holm([0.01, bad])
