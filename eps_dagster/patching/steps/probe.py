"""The `probe` asset: whether a pair's side can be read from the state at a slot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.patching.bank import value_pair_name
from eps_dagster.patching.states import SlotState, slot_states
from eps_dagster.patching.steps.base import CellStep
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Read, SimpleStep
from eps_dagster.pipeline.tables import schema
from eps_dagster.store.objects import Payload
from eps_dagster.store.shard import Row

TABLES = {
    "probes": schema(
        "cell slot skipped_reason",
        max_auc=pa.float64(),
        best_layer=pa.int64(),
        band=pa.float64(),
        probe_positive=pa.bool_(),
    ),
    "curves": schema("cell slot value_pair", layer=pa.int64(), auc=pa.float64()),
}


class Probe(CellStep, SimpleStep):
    """A linear probe for the pair's side at every layer, held out by carrier, and the permutation
    band that its best layer has to beat."""

    name = "probe"
    tables = TABLES
    kinds = ("pytorch", "parquet")
    uses_device = True

    def reads(self, partition: str) -> Sequence[Read]:
        return [
            Read("bank", [partition], ("pairs",)),
            Read("vc_bank", [self.design.cells[partition].home], ("slots", "states")),
        ]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"slots": list(self.options.slots), **self.options.probe.model_dump()}

    def build(self, job: Job, services: Services) -> Output:
        import torch

        from eps_dagster.patching.probe import fit_probe

        device = self.options.model.device.replace("auto", "cuda")
        device = device if torch.cuda.is_available() else "cpu"
        pairs = [pair for pair in job.rows("bank", "pairs") if pair["is_intact"]]
        probes: list[Row] = []
        curves: list[Row] = []
        nulls: dict[str, Payload] = {}
        for slot in self.options.slots:
            unit = {"cell": self.design.cells[job.partition].name, "slot": slot}
            states = slot_states(job, slot)
            if any(pair[f"context_{side}"] not in states for pair in pairs for side in "ab"):
                probes.append(unit | {"skipped_reason": "a context has no prefix"})
            elif not (by_value_pair := _by_value_pair(pairs, states)):
                probes.append(unit | {"skipped_reason": "no value-pair has two intact carriers"})
            else:
                fit = fit_probe(by_value_pair, self.options.probe, device)
                probes.append(
                    unit
                    | {"max_auc": fit.max_auc, "best_layer": fit.best_layer}
                    | {"band": fit.band, "probe_positive": fit.positive}
                )
                for name, curve in {"mean": fit.auc, **fit.auc_by_value_pair}.items():
                    points = enumerate(curve.tolist())
                    curves += [unit | {"value_pair": name, "layer": i, "auc": a} for i, a in points]
                nulls[f"null_auc_{slot}"] = fit.null_auc
        return Output({"probes": probes, "curves": curves, **nulls}, {"device": device})


def _by_value_pair(pairs: Sequence[Row], states: Mapping[str, SlotState]) -> dict[str, np.ndarray]:
    """[carriers, 2, layers, hidden] for each value-pair with a carrier to hold out."""
    sides = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: pair["pair_id"]):
        name = value_pair_name(pair["value_a"], pair["value_b"])
        a, b = (states[pair[f"context_{side}"]] for side in "ab")
        # The same tokens give the same state. A probe must not read a GPU's rounding as a side.
        sides[name].append([a.load(), (a if a.key == b.key else b).load()])
    return {name: np.array(carriers) for name, carriers in sides.items() if len(carriers) > 1}
