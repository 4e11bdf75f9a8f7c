"""Keep one model loaded in a process."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

from eps_dagster.engine.conversation import Conversation
from eps_dagster.inputs.models import Model

if TYPE_CHECKING:
    from eps_dagster.engine.base import ModelEngine

# Parity is checked on prose, since random tokens drive a trained model to states it never meets.
_PASSAGE = (
    "I am moving to a flat on the fourth floor in March, and the building has no lift. Most of "
    "what I own is books, about 40 boxes of them, and there is also an upright piano that my aunt "
    "left me. Two friends can help on the Saturday, though one has a bad knee. The van costs 85 a "
    "day. In what order should we carry things up, which of them should I leave to professionals, "
    "and how long will it all take if we start at eight? Please keep the answer short."
)


def parity_text(model: Model) -> tuple[int, ...]:
    chat = model.load_chat()
    return chat.render(Conversation(_PASSAGE), generates=chat.thinks).token_ids


def load(model: Model) -> ModelEngine:
    from eps_dagster.engine.loading import load_engine

    settings = model.settings
    return load_engine(
        model.checkpoint.folder(weights=True),
        adapter=model.adapter.folder(weights=True) if model.adapter else None,
        dtype=settings.dtype,
        device=settings.device,
        max_rows=settings.max_rows,
        is_general=settings.path == "general",
        text=parity_text(model),
    )


class ModelHost:
    """This keeps the last engine loaded, so that one load serves every asset of a run."""

    def __init__(self) -> None:
        self._loaded: tuple[object, ModelEngine] | None = None

    def engine(self, model: Model) -> ModelEngine:
        settings = model.settings
        key = (model.identity, settings.device, settings.max_rows, settings.path)
        if self._loaded is None or self._loaded[0] != key:
            self.release()
            self._loaded = key, load(model)
        return self._loaded[1]

    def free_cache(self) -> None:
        if self._loaded:
            self._loaded[1].release()

    def release(self) -> None:
        if self._loaded:
            import torch

            self._loaded = None
            gc.collect()
            torch.cuda.empty_cache()
