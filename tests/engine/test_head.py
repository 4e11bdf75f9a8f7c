"""In half precision, every probability that is read comes from logits that were not rounded."""

import numpy as np
import pytest
import torch

from eps_dagster.engine.canvas import Canvas
from eps_dagster.engine.canvas_reader import CanvasReader
from eps_dagster.engine.head import HEAD_ROWS, float32_logits
from eps_dagster.engine.interface import Continuation, Reading
from eps_dagster.engine.labels import win_shares, winner
from eps_dagster.engine.loading import wrap_model
from eps_dagster.engine.static import StaticEngine
from eps_dagster.errors import InputError
from tests.order.bidirectional import save_diffusion, save_masked
from tests.support.tiny_models import tiny_model

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PROMPTS = [tuple(range(start, start + 7)) for start in range(20, 100, 10)]


def plant_near_tie(model):
    """Tokens 5 and 6 get logits that differ by far less than bfloat16 can tell."""
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.data.clone(), requires_grad=False)
    head.weight[5, 0] = 0
    head.weight[6] = head.weight[5]
    head.weight[6, 0] = 1e-4
    return model


def assert_apart(pairs):
    gaps = np.abs(np.diff(pairs))
    assert gaps.min() > 0 and gaps.max() < 1e-3, gaps


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_logits_equal_those_of_double_precision(device, dtype):
    generator = torch.Generator().manual_seed(0)
    hidden, weight = (
        torch.randn(*size, 64, generator=generator).to(device, dtype)
        for size in ((2, 3), (HEAD_ROWS + 8,))
    )
    exact = (hidden.double() @ weight.double().T).float()
    torch.testing.assert_close(float32_logits(hidden, weight), exact, atol=1e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["llama", "bloom"], ids=["continuous", "general"])
def test_labels_that_nearly_tie_are_told_apart(architecture, device):
    engine = wrap_model(plant_near_tie(tiny_model(architecture).to(device, torch.bfloat16)))
    assert isinstance(engine, StaticEngine) == (architecture == "bloom")
    for positions in ((), (0,)):
        readings = [Reading(p, positions=positions, candidates=(5, 6)) for p in PROMPTS]
        assert_apart([readout.logprobs for readout in engine.read(readings)])
    scored = [
        [next(engine.score([Continuation(p, (), (token,))]))[0] for token in (5, 6)]
        for p in PROMPTS
    ]
    assert_apart(scored)


@pytest.mark.parametrize(
    ("reader", "save"), {"masked": save_masked, "diffusion": save_diffusion}.items()
)
def test_so_are_those_on_a_canvas(reader, save, tmp_path):
    loaded = CanvasReader.load(save(tmp_path), reader, dtype="bfloat16", device="cpu")
    plant_near_tie(loaded.model)
    canvases = [Canvas(p, 3 * (reader == "diffusion"), (5,), (5, 6)) for p in PROMPTS]
    assert_apart([readout.logprobs for _, [readout] in loaded.read(canvases)])


def test_a_model_whose_logits_bypass_its_output_layer_is_refused(tmp_path):
    folder = save_masked(tmp_path, "mobilebert", embedding_size=16, intra_bottleneck_size=16)
    canvases = [Canvas(PROMPTS[0], 0, (5,), (5, 6))]
    assert list(CanvasReader.load(folder, "masked", dtype="float32", device="cpu").read(canvases))
    with pytest.raises(InputError, match="Set its dtype to float32"):
        list(CanvasReader.load(folder, "masked", dtype="bfloat16", device="cpu").read(canvases))


def test_a_tie_is_shared_and_has_no_winner():
    rows = [[0.2, 0.5, 0.3], [0.2, 0.4, 0.4], [0.1 + 0.2, 0.3, 0.3]]
    assert win_shares(rows).tolist() == [[0, 1, 0], [0, 0.5, 0.5], [1 / 3] * 3]
    assert list(map(winner, rows)) == [1, None, None]
