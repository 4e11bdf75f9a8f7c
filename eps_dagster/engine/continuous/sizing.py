"""Work out how many rows and pages there is memory for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from transformers import PreTrainedModel

from eps_dagster.engine.continuous.cache import Cache
from eps_dagster.engine.continuous.layers import Layer
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.shape import ModelShape, decoder_blocks
from eps_dagster.errors import InputError

GIB = 2**30
LONG_ROW = 8192  # tokens. No memory is taken beyond what lets every row grow this long.


@dataclass(frozen=True)
class Tuning:
    max_rows: int
    page_size: int
    # Tokens a row, which divide memory between slots and pages. A slot that waits for pages wastes
    # little, so there are enough for short rows, unless each holds a recurrent state.
    short_row: int
    typical_row: int
    prefill_tokens: int  # in one forward pass
    burst: int  # decode steps between two looks at the tokens


TUNING = {
    "cpu": Tuning(
        max_rows=128, page_size=4, short_row=128, typical_row=128, prefill_tokens=512, burst=1
    ),
    "cuda": Tuning(
        max_rows=2048, page_size=64, short_row=384, typical_row=1536, prefill_tokens=4096, burst=8
    ),
}


def default_budget(model: PreTrainedModel, shape: ModelShape, tuning: Tuning) -> int:
    """Return the cache's bytes: on a GPU, those free less a prefill's activations and a margin."""
    weights = list(decoder_blocks(model).parameters())
    if shape.device.type == "cpu":
        return max(3 * GIB // 2, sum(weight.nbytes for weight in weights) // 2)
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(shape.device)
    # A token has a gate and an up projection of about the widest size, or that for each expert.
    copies = getattr(model.config.get_text_config(), "num_experts_per_tok", None) or 2
    widest = copies * max(size for weight in weights for size in weight.shape)
    activations = 4 * tuning.prefill_tokens * widest * shape.dtype.itemsize
    return int(0.94 * free) - activations - GIB // 2


def fit(
    layers: Sequence[Layer], shape: ModelShape, tuning: Tuning, budget: int, answer_depth: int
) -> Capacity:
    unit = Cache(layers, replace(shape, device=torch.device("meta")), Capacity(1, 1, 1))
    per_token = max(unit.bytes_per_page, 1)
    # Beside its recurrent memory a row has states (a sum, a step's, its edits') and logits.
    states = (4 + 2 * answer_depth) * shape.layers * shape.hidden  # a table's, and its upload
    per_row = unit.bytes_per_slot + 4 * (states + 2 * shape.vocabulary)
    row = tuning.typical_row if unit.bytes_per_slot else tuning.short_row
    rows = min(tuning.max_rows, max(budget // (per_row + row * per_token), 1))
    if 128 < rows < tuning.max_rows:
        rows -= rows % 64  # matrix products work in tiles
    tokens = min((budget - (rows + 1) * per_row) // per_token, max(rows, 8) * LONG_ROW)
    if tokens < 2 * tuning.page_size:
        raise InputError(
            f"The model leaves no room to generate on {shape.device}. Free some memory, or use a "
            "smaller model or dtype."
        )
    return Capacity(rows, tokens // tuning.page_size - 1, tuning.page_size, answer_depth)
