import pytest
import torch
import torch.nn.functional as F

from eps_dagster.engine.continuous.projections import MOST_ROWS, project
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.parity import check_parity
from tests.support.tiny_models import tiny_model


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr("eps_dagster.engine.continuous.projections.FEWEST_WEIGHTS", 0)


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("lead", [(1,), (4,), (1, 7), (3, 5), (MOST_ROWS,), (MOST_ROWS + 1,)])
def test_a_projection_equals_a_linear_layer_for_any_number_of_rows(lead, has_bias):
    torch.manual_seed(0)
    hidden, weight = torch.randn(*lead, 12), torch.randn(20, 12)
    bias = torch.randn(20) if has_bias else None

    projected = project(hidden, weight, bias)

    torch.testing.assert_close(projected, F.linear(hidden, weight, bias))
    assert projected.is_contiguous()


@pytest.mark.parametrize("architecture", ["qwen2", "qwen3_5"])
def test_an_engine_with_its_weights_first_matches_transformers(architecture):
    engine = wrap_model(tiny_model(architecture), max_rows=8)

    assert engine.describe()["path"] == "continuous"
    assert check_parity(engine).passed
