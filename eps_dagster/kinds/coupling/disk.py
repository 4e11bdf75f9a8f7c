"""Estimate the most disk space that a study's weights take at once."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from eps_dagster.errors import EpsError
from eps_dagster.inputs.models import Model
from eps_dagster.kinds.coupling.design import Design
from eps_dagster.kinds.coupling.names import LORA, WEIGHT_ASSETS

FLOAT32_BYTES = 4
# Weights and Adam's two moments in float32, of the checkpoint being written and the one before.
RESUME_BYTES = 2 * 3 * FLOAT32_BYTES


class Size(NamedTuple):
    parameters: int
    adapter_per_rank: int


ASSUMED = Size(7_615_616_512, 2_523_136)  # Qwen2.5-7B, for a model that is out of reach


def model_size(model: Model | None) -> Size:
    """Count the model's parameters from its configuration alone."""
    if model is None:
        return ASSUMED
    try:
        folder = model.checkpoint.folder(weights=False)
    except EpsError:
        return ASSUMED  # a pinned commit resolves without the Hub
    import torch

    from eps_dagster.engine.loading import causal_class, read_config

    config = read_config(folder)
    with torch.device("meta"):
        empty = causal_class(config).from_config(config)
    layers = (each for each in empty.base_model.modules() if isinstance(each, torch.nn.Linear))
    return Size(empty.num_parameters(), sum(sum(each.weight.shape) for each in layers))


def peak_bytes(design: Design, left: Collection[tuple[str, str]], size: Size) -> int:
    """Stages run one after another. A stage's weights are counted until all of the next is done."""
    cells, settings = Counter(asset for asset, _ in left), design.settings
    adapter = size.adapter_per_rank * (settings.lora.rank if settings.lora else 0)
    peak = kept = temporary = 0
    for stage in design.stages:
        trained = adapter if stage == LORA else size.parameters
        written = cells[WEIGHT_ASSETS[stage]] * trained * FLOAT32_BYTES
        steps = design.optimiser_steps(stage, design.coupled[0])
        resumes = written and (steps is None or steps > settings.training.checkpoint_steps)
        peak = max(peak, kept + temporary + written + (RESUME_BYTES * trained if resumes else 0))
        kept, temporary = (kept, written) if design.is_expendable(stage) else (kept + written, 0)
    return peak
