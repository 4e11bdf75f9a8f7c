"""Look up the stored state of a context at a slot."""

from dataclasses import dataclass

import numpy as np

from eps_dagster.extend import Job, Shard


@dataclass(frozen=True, eq=False)
class SlotState:
    position: int
    key: str  # of the tokens up to the slot, which alone decide the state
    shard: Shard
    row: int

    def load(self) -> np.ndarray:
        """Return the state as [layers, hidden], in float32."""
        return self.shard.array("states", [self.row])[0]


def slot_states(job: Job, slot: str) -> dict[str, SlotState]:
    """Map each context id to its state, over the partitions of `vc_bank` that a job reads."""
    return {
        row["context_id"]: SlotState(row["position"], row["state_key"], shard, index)
        for shard in job.shards("vc_bank", "slots").values()
        for index, row in enumerate(shard.rows("slots"))
        if row["slot"] == slot
    }


def norm_matched(donor: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the donor's directions with the reference's lengths, layer by layer."""
    lengths = [np.linalg.norm(state, axis=-1, keepdims=True) for state in (reference, donor)]
    return donor * (lengths[0] / lengths[1])
