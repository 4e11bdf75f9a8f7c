"""Hold the tensors of a checkpoint to those that its model has a place for."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from eps_dagster.engine.quantisation import QUANTISED_TENSOR, USE_THE_ORIGINAL
from eps_dagster.errors import InputError

# Checkpoints carry these, and no pass over text uses them.
_EXTRAS = (
    r"visual|(vision|audio)_(tower|model|encoder)|embed_(vision|audio)|multi_modal_projector",
    r"mtp(_\w+)?",  # heads for multi-token prediction
    r"v_head|pooler|seq_relationship",  # heads of other training objectives
    r"rotary_emb|position_ids|_extra_state",
    r"(attn|attention)\.(bias|masked_bias|causal_mask)",  # masks, as in GPT-2
)
_EXTRA = re.compile(rf"(^|\.)({'|'.join(_EXTRAS)})(\.|$)")


def without_extras(names: Iterable[str], config: Any) -> list[str]:
    """Return the names that are not of known extras, sorted."""
    text = config.get_text_config()
    # Some families store their heads for multi-token prediction as blocks after the last.
    heads = range(getattr(text, "num_nextn_predict_layers", None) or 0)
    blocks = tuple(f"model.layers.{text.num_hidden_layers + head}." for head in heads)
    return sorted(name for name in names if not (_EXTRA.search(name) or name.startswith(blocks)))


def require_all_loaded(folder: Path, model: Any, report: Mapping[str, Any]) -> None:
    """Raise `InputError` unless transformers' `report` shows each weight filled, and each used."""
    stray = without_extras(report["unexpected_keys"], model.config)
    if scale := next(filter(QUANTISED_TENSOR.search, stray), None):
        raise InputError(
            f"{folder} is quantised in a format that transformers does not know (nothing loads "
            f"{scale}), so its weights would be misread. {USE_THE_ORIGINAL}"
        )
    mismatched = [name for name, *_ in report["mismatched_keys"]]
    if absent := sorted([*report["missing_keys"], *mismatched]):
        raise InputError(
            f"{folder} lacks {len(absent)} of the weights that its config.json calls for, such as "
            f"{absent[0]}, or has them in another shape. Download or save the model again."
        )
    if stray:
        raise InputError(
            f"{type(model).__name__} has no place for {len(stray)} of the tensors in {folder}, "
            f"such as {stray[0]}, so it is not the model that was saved. Correct its config.json, "
            "or save the model without them."
        )
