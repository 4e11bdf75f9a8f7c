"""Look up the stored state of a context at a slot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eps_dagster.extend import Job, Shard
from eps_dagster.kinds.patching.arms import slot_named


@dataclass(frozen=True, eq=False)
class SlotState:
    position: int  # of the slot's last token
    key: str  # of the tokens up to the slot, which alone decide the state
    shard: Shard
    row: int
    earlier: Sequence[int] = ()  # the rows of a window's other tokens

    def load(self) -> np.ndarray:
        """Return the state as [layers, hidden], in float32."""
        return self.shard.array("states", [self.row])[0]

    def load_window(self) -> np.ndarray:
        """Return every token's state, as [tokens, layers, hidden]."""
        return self.shard.array("states", [*self.earlier, self.row])


def load_states(states: Sequence[SlotState], layers: int | slice = slice(None)) -> np.ndarray:
    """Return [states, layers, hidden], or one layer's [states, hidden], opening each file once."""
    loaded: dict[SlotState, np.ndarray] = {}
    for shard in dict.fromkeys(state.shard for state in states):
        own = [state for state in states if state.shard is shard]
        rows = shard.mapped_floats("states")[[state.row for state in own], layers]
        loaded.update(zip(own, rows, strict=True))
    return np.array([loaded[state] for state in states])


def slot_states(job: Job, slot: str) -> dict[str, SlotState]:
    """Map each context id to its state, over the partitions that a job reads. At a wide slot, it
    is the mean over the tokens that the context's pairs cover."""
    asset = "vc_windows" if slot_named(slot).is_wide else "vc_bank"
    return {
        row["context_id"]: SlotState(row["position"], row["state_key"], shard, index)
        for shard in job.shards(asset, "slots").values()
        for index, row in enumerate(shard.rows("slots"))
        if row["slot"] == slot
    }


def window_states(job: Job, slot: str) -> dict[tuple[str, str], SlotState]:
    """Map a pair's id and the id of its A, its B or a null donor to that context's window."""
    return {
        (row["pair_id"], row["context_id"]): SlotState(
            row["position"], row["state_key"], shard, row["rows"][-1], row["rows"][:-1]
        )
        for shard in job.shards("vc_windows", "windows").values()
        for row in shard.rows("windows")
        if row["slot"] == slot
    }


def norm_matched(donor: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the donor's directions with the reference's lengths, at each token and layer."""
    lengths = [np.linalg.norm(state, axis=-1, keepdims=True) for state in (reference, donor)]
    return donor * (lengths[0] / lengths[1])
