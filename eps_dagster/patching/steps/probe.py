"""The `probe` asset: whether a pair's side can be read from the state at a slot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from eps_dagster.patching.analysis_settings import ProbeSettings
from eps_dagster.patching.bank import value_pair_name
from eps_dagster.patching.samples import mean
from eps_dagster.patching.states import SlotState, slot_states
from eps_dagster.patching.steps.base import CellStep
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.models import Pins
from eps_dagster.pipeline.services import Services
from eps_dagster.pipeline.step import Output, Read, SimpleStep
from eps_dagster.pipeline.tables import schema
from eps_dagster.store.objects import Payload
from eps_dagster.store.shard import Row

if TYPE_CHECKING:
    from eps_dagster.patching.probe import ProbeFit

Sides = dict[str, tuple[SlotState, ...]]  # one value-pair's states A and B, by carrier

TABLES = {
    "probes": schema(
        "cell slot skipped_reason",
        max_auc=pa.float64(),
        best_layer=pa.int64(),
        band=pa.float64(),
        probe_positive=pa.bool_(),
        sees_duplicates=pa.bool_(),
        duplicate_share=pa.float64(),
        transfer_auc=pa.float64(),
        transfer_auc_held_out=pa.float64(),
    ),
    "curves": schema(
        "cell slot value_pair",
        layer=pa.int64(),
        **dict.fromkeys(("auc", "null_lo", "null_hi"), pa.float64()),
    ),
}


class Probe(CellStep, SimpleStep):
    """A linear probe for the pair's side at every layer, held out by carrier, and the permutation
    band that its best layer has to beat. Also whether it carries over to a third value."""

    name = "probe"
    version = 2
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

        services.free_device()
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
            elif not (sides := _sides(pairs, states)):
                probes.append(unit | {"skipped_reason": "no value-pair has two intact carriers"})
            else:
                stacked = {value_pair_name(*values): _load(each) for values, each in sides.items()}
                fit = fit_probe(stacked, self.options.probe, device)
                probes.append(
                    unit
                    | {"max_auc": fit.max_auc, "best_layer": fit.best_layer}
                    | {"band": fit.band, "probe_positive": fit.positive}
                    | _duplicates(sides)
                    | _transfer(sides, self.options.probe)
                )
                curves += [unit | point for point in _points(fit, self.options.probe)]
                nulls[f"null_auc_{slot}"] = fit.null_auc
        return Output({"probes": probes, "curves": curves, **nulls}, {"device": device})


def _sides(pairs: Sequence[Row], states: Mapping[str, SlotState]) -> dict[tuple[str, str], Sides]:
    """For each value-pair with a carrier to hold out."""
    sides: dict[tuple[str, str], Sides] = defaultdict(dict)
    for pair in sorted(pairs, key=lambda pair: pair["pair_id"]):
        both = tuple(states[pair[f"context_{side}"]] for side in "ab")
        sides[pair["value_a"], pair["value_b"]][pair["carrier"]] = both
    return {values: by_carrier for values, by_carrier in sides.items() if len(by_carrier) > 1}


def _load(sides: Sides) -> np.ndarray:
    """[carriers, values, layers, hidden]. The same tokens give the same state: a probe must not
    read a GPU's rounding as a side."""
    firsts = [{state.key: state for state in reversed(states)} for states in sides.values()]
    carriers = zip(firsts, sides.values(), strict=True)
    return np.array([[first[state.key].load() for state in states] for first, states in carriers])


def _duplicates(sides: Mapping[tuple[str, str], Sides]) -> Row:
    """A held-out state is a duplicate if another carrier has the same tokens up to the slot."""
    is_duplicate = []
    for by_carrier in sides.values():
        for carrier, held_out in by_carrier.items():
            seen = {state.key for c in by_carrier.keys() - {carrier} for state in by_carrier[c]}
            is_duplicate += [state.key in seen for state in held_out]
    return {"sees_duplicates": any(is_duplicate), "duplicate_share": mean(is_duplicate)}


def _transfer(sides: Mapping[tuple[str, str], Sides], settings: ProbeSettings) -> Row:
    """Each chain a -> b -> c of two value-pairs gives its best layer, and these are averaged."""
    from eps_dagster.patching.secondary.value_transfer import transfer_curves

    found = []
    for ((a, b), trained), ((start, c), tested) in permutations(sides.items(), 2):
        chain = {key: (*both, tested[key][1]) for key, both in trained.items() if key in tested}
        if start == b and c != a and len(chain) > 1:
            found.append(transfer_curves(_load(chain), settings))
    return {
        "transfer_auc": mean(curves.shared.max() for curves in found),
        "transfer_auc_held_out": mean(curves.held_out.max() for curves in found),
    }


def _points(fit: ProbeFit, settings: ProbeSettings) -> Iterator[Row]:
    ends = [100 - settings.band_percentile, settings.band_percentile]
    bands = np.percentile(fit.null_auc, ends, axis=0).T.tolist()
    for layer, (auc, (low, high)) in enumerate(zip(fit.auc.tolist(), bands, strict=True)):
        yield {"value_pair": "mean", "layer": layer, "auc": auc, "null_lo": low, "null_hi": high}
    for name, curve in fit.auc_by_value_pair.items():
        for layer, auc in enumerate(curve.tolist()):
            yield {"value_pair": name, "layer": layer, "auc": auc}
