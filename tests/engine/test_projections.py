import pytest
import torch
import torch.nn.functional as F

from eps_dagster.engine.continuous.projections import MOST_ROWS, project


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("lead", [(1,), (4,), (1, 7), (3, 5), (MOST_ROWS,), (MOST_ROWS + 1,)])
def test_a_projection_equals_a_linear_layer_for_any_number_of_rows(lead, has_bias):
    torch.manual_seed(0)
    hidden, weight = torch.randn(*lead, 12), torch.randn(20, 12)
    bias = torch.randn(20) if has_bias else None

    projected = project(hidden, weight, bias)

    torch.testing.assert_close(projected, F.linear(hidden, weight, bias))
    assert projected.is_contiguous()
