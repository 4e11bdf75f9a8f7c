"""Convert a run's `vc_bank.pt` to the `vc_bank` asset that the probe reads."""

from collections import defaultdict
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np

from eps_dagster.extend import InputError, Row, digest, escape
from eps_dagster.kinds.imported.archive import Converted
from eps_dagster.kinds.patching.bank.contexts import Context
from eps_dagster.kinds.patching.bank.published import PublishedBank


def add_states(out: Converted, path: Path, source: str, bank: PublishedBank) -> None:
    """One cell's states are in memory at a time."""
    stored, shape = _load(path), None
    by_cell: dict[str, dict[str, Context]] = defaultdict(dict)
    for key, context in bank.contexts.items():
        by_cell[escape(context.cell)][key] = context
    for partition, contexts in by_cell.items():
        states = []
        for key, context in contexts.items():
            try:
                found = _slots(stored["per_context"][key], context)
            except (KeyError, TypeError, IndexError, AttributeError) as error:
                raise InputError(
                    f"{path}: `per_context` needs, for {key}, the tensors `v_ce` and `v_pe`, "
                    "`ctx_len`, `prefix_end` and `no_prefix`."
                ) from error
            for row, state in found:
                shape = shape or state.shape
                if state.ndim != 2 or state.shape != shape or not np.isfinite(state).all():
                    raise InputError(
                        f"{path}: a state of {key} is not finite, or not [layers, hidden] as the "
                        "others are."
                    )
                out.add("vc_bank", partition, "slots", row, source)
                states.append(state)
        out.put("vc_bank", partition, "states", np.stack(states))


def _load(path: Path) -> Any:
    import torch

    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (UnpicklingError, RuntimeError, OSError, EOFError) as error:
        raise InputError(
            f"{path} is damaged, or holds more than tensors and plain values. Such a file could "
            "run code, so it is never loaded. Import without --states."
        ) from error


def _slots(saved: Any, context: Context) -> list[tuple[Row, np.ndarray]]:
    """A state's key is the text up to its slot, which is how the probe finds duplicates. Without
    a prefix, the published state is a row of zeros and stands for nothing."""
    chat = context.conversation
    prefix = (chat.system, [(each.role, each.content) for each in chat.history])
    slots: dict[str, tuple[int, object]] = {}
    slots["ce"] = (saved["ctx_len"] - 1, (*prefix, chat.user, chat.role_header))
    if not saved["no_prefix"]:
        slots["pe"] = (saved["prefix_end"] - 1, prefix)
    return [
        (
            {"context_id": context.id, "slot": slot, "position": at, "state_key": digest(text)},
            saved[f"v_{slot}"].detach().float().numpy(),
        )
        for slot, (at, text) in slots.items()
    ]
