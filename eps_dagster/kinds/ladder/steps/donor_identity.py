"""The `donor_identity` asset."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate, no_offenders
from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, Read, SimpleStep
from eps_dagster.core.tables import schema
from eps_dagster.engine.interface import Reading
from eps_dagster.execution.services import Services
from eps_dagster.inputs.models import Pins
from eps_dagster.kinds.ladder.design import DONORS
from eps_dagster.kinds.ladder.settings import DonorIdentityGate
from eps_dagster.kinds.ladder.steps.base import LadderStep
from eps_dagster.kinds.patching.settings import SLOTS
from eps_dagster.kinds.patching.spot_checks import cosine
from eps_dagster.kinds.patching.states import slot_states
from eps_dagster.store.shard import Shard


class DonorIdentity(LadderStep, SimpleStep):
    """Each cross-type donor captured again, on its own, beside the state that the grid will load
    under its name."""

    name = "donor_identity"
    tables: Mapping[str, pa.Schema] = {"checks": schema("context_id slot", min_cosine=pa.float64())}
    icons = ("pytorch",)
    is_partitioned = False
    uses_device = True
    spends = True

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("bank", [DONORS], ("contexts",)),
            Read("vc_bank", [DONORS], ("slots", "states")),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model = pins.model(self.options.model)
        return {"model": model.identity} | model.path_setting

    def gates(self) -> Sequence[Gate[Any]]:
        return [Gate("donor_identity", self.ladder.gates.donor_identity, donors_are_who_they_say)]

    def build(self, job: Job, services: Services) -> Output:
        model = services.pins.model(self.options.model)
        engine, stored = services.engine(model), {slot: slot_states(job, slot) for slot in SLOTS}
        rows = []
        for context in job.rows("bank", "contexts"):
            key = context["context_id"]
            held = {slot: states[key] for slot, states in stored.items() if key in states}
            positions = tuple(state.position for state in held.values())
            (readout,) = engine.read([Reading(tuple(context["token_ids"]), None, positions)])
            for (slot, state), fresh in zip(held.items(), readout.states, strict=True):
                least = float(cosine(fresh, state.load()).min())
                rows.append({"context_id": key, "slot": slot, "min_cosine": least})
        return Output({"checks": rows}, model.record() | engine.describe())


def donors_are_who_they_say(shard: Shard, job: Job, limits: DonorIdentityGate) -> Finding:
    """A donor's stored state is, at every layer, the one that its own text gives on this model."""
    rows = shard.rows("checks")
    unlike = [row for row in rows if not row["min_cosine"] >= limits.min_cosine]
    return no_offenders(unlike, len(rows), "stored donor states differ from a fresh capture")
