"""The `probe` asset says whether a pair's side can be read from the state at a slot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING, Any

from eps_dagster.extend import Job, Output, Pins, Row, Services, escape
from eps_dagster.kinds.patching.arms import slot_named
from eps_dagster.kinds.patching.bank.contexts import value_pair_name
from eps_dagster.kinds.patching.device import DeviceAnalysis
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.kinds.patching.settings.analysis import ProbeSettings
from eps_dagster.kinds.patching.states import SlotState, load_states, slot_states
from eps_dagster.kinds.patching.tables import SQL
from eps_dagster.store import Payload

if TYPE_CHECKING:
    from torch import Tensor

    from eps_dagster.kinds.patching.probe.logistic import ProbeFit

Sides = dict[str, tuple[SlotState, ...]]  # one value-pair's states A and B, by carrier

_ADAM_SETTINGS = {"epochs", "learning_rate"}


class Probe(DeviceAnalysis):
    """Fit a linear probe for the pair's side at every layer, held out by carrier, with the
    permutation band that its best layer has to beat. Test its transfer to a third value."""

    version = 2
    tables = SQL.schemas("probe")
    icons = ("pytorch", "parquet")

    @cached_property
    def uses_device(self) -> bool:  # type: ignore[override]
        """Only the published probe, which is fitted by Adam, runs on a GPU."""
        return self.options.estimators == "published"

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        slots, probe = {"slots": list(self.options.slots)}, self.options.probe
        if self.options.estimators == "published":
            return slots | probe.model_dump()
        return slots | probe.model_dump(exclude=_ADAM_SETTINGS) | {"estimators": "calibrated"}

    def analyse(self, job: Job, services: Services, device: str) -> Output:
        settings = self.options.probe
        pairs = [pair for pair in job.rows("bank", "pairs") if pair["is_intact"]]
        probes: list[Row] = []
        curves: list[Row] = []
        nulls: dict[str, Payload] = {}
        for slot in self.options.slots:
            unit = {"cell": self.design.cells[job.partition].name, "slot": slot}
            states, fit = slot_states(job, slot), None
            found = [p for p in pairs if p["context_a"] in states and p["context_b"] in states]
            if slot_named(slot).is_in_prefix and len(found) < len(pairs):
                row: Row = {"skipped_reason": "a context has no prefix"}
            elif not (sides := _sides(found, states)):
                row = {"skipped_reason": "no value-pair has two intact carriers"}
            elif self.options.estimators == "published":
                fit, row = _published(sides, settings, device)
            else:
                fit, row = _calibrated(sides, settings)
            if fit:
                row |= {"max_auc": fit.max_auc, "best_layer": fit.best_layer, "band": fit.band}
                row |= {"p_value": fit.p_value, "probe_positive": fit.positive}
                curves += [unit | point for point in _points(fit, settings)]
                nulls[f"null_auc_{escape(slot)}"] = fit.null_auc
            probes.append(unit | row)
        details: Row = {}
        if not self.uses_device and (
            unused := settings.model_dump(include=_ADAM_SETTINGS, exclude_defaults=True)
        ):
            details["only_for_published_estimators"] = sorted(unused)
        return Output({"probes": probes, "curves": curves, **nulls}, details)


def _calibrated(
    sides: Mapping[tuple[str, str], Sides], settings: ProbeSettings
) -> tuple[ProbeFit | None, Row]:
    from eps_dagster.kinds.patching.probe.design import distinct_pairs
    from eps_dagster.kinds.patching.probe.ridge import Kernels, fit_ridge_probe
    from eps_dagster.kinds.patching.probe.value_transfer import held_out_transfer

    keys = {
        values: {carrier: (a.key, b.key) for carrier, (a, b) in own.items()}
        for values, own in sides.items()
    }
    if all(a == b for own in keys.values() for a, b in own.values()):
        return None, {"skipped_reason": "both sides have the same tokens up to the slot"}
    if not (design := distinct_pairs(keys)).pairs:
        reason = "the carriers repeat the same tokens up to the slot, so no state can be held out"
        return None, {"skipped_reason": reason}

    by_key = {state.key: state for own in sides.values() for both in own.values() for state in both}
    kernels = Kernels.of(load_states([by_key[key] for key in design.keys]))
    fit = fit_ridge_probe(design, kernels, settings)
    transfer, test = held_out_transfer(design, kernels, settings)
    row: Row = {"n_carriers": design.num_carriers, "sees_duplicates": False, "duplicate_share": 0}
    row |= {"transfer_auc": transfer, "transfer_auc_held_out": transfer}
    row |= {"transfer_band": test.band, "transfer_p_value": test.p_value}
    if fit.positive is None:
        row["untestable_reason"] = (
            f"with {design.num_carriers} distinct carriers even a perfect probe would not reach "
            f"p ≤ {settings.alpha:g}"
        )
    return fit, row


def _published(
    sides: Mapping[tuple[str, str], Sides], settings: ProbeSettings, device: str
) -> tuple[ProbeFit, Row]:
    import torch

    from eps_dagster.kinds.patching.probe.logistic import fit_probe

    used = list({state: None for own in sides.values() for both in own.values() for state in both})
    loaded = dict(zip(used, torch.as_tensor(load_states(used), device=device), strict=True))
    stacked = {value_pair_name(*values): _stacked(each, loaded) for values, each in sides.items()}
    return fit_probe(stacked, settings), _duplicates(sides) | _transfer(sides, loaded, settings)


def _sides(pairs: Sequence[Row], states: Mapping[str, SlotState]) -> dict[tuple[str, str], Sides]:
    """Return the states of each value-pair that has a carrier to hold out."""
    sides: dict[tuple[str, str], Sides] = defaultdict(dict)
    for pair in sorted(pairs, key=lambda pair: pair["pair_id"]):
        both = tuple(states[pair[f"context_{side}"]] for side in "ab")
        sides[pair["value_a"], pair["value_b"]][pair["carrier"]] = both
    return {values: by_carrier for values, by_carrier in sides.items() if len(by_carrier) > 1}


def _stacked(sides: Sides, loaded: Mapping[SlotState, Tensor]) -> Tensor:
    """Return [carriers, values, layers, hidden]. The same tokens give the same state: a probe must
    not read a GPU's rounding as a side."""
    import torch

    firsts = [{state.key: state for state in reversed(states)} for states in sides.values()]
    carriers = zip(firsts, sides.values(), strict=True)
    flat = [loaded[first[state.key]] for first, states in carriers for state in states]
    return torch.stack(flat).unflatten(0, (len(sides), -1))


def _duplicates(sides: Mapping[tuple[str, str], Sides]) -> Row:
    """A held-out state is a duplicate if another carrier has the same tokens up to the slot."""
    is_duplicate = []
    for by_carrier in sides.values():
        for carrier, held_out in by_carrier.items():
            seen = {state.key for c in by_carrier.keys() - {carrier} for state in by_carrier[c]}
            is_duplicate += [state.key in seen for state in held_out]
    return {"sees_duplicates": any(is_duplicate), "duplicate_share": mean(is_duplicate)}


def _transfer(
    sides: Mapping[tuple[str, str], Sides],
    loaded: Mapping[SlotState, Tensor],
    settings: ProbeSettings,
) -> Row:
    """Each chain a -> b -> c of two value-pairs gives its best layer, and these are averaged."""
    from eps_dagster.kinds.patching.probe.value_transfer import transfer_curves

    found = []
    for ((a, b), trained), ((start, c), tested) in permutations(sides.items(), 2):
        chain = {key: (*both, tested[key][1]) for key, both in trained.items() if key in tested}
        if start == b and c != a and len(chain) > 1:
            found.append(transfer_curves(_stacked(chain, loaded), settings))
    return {
        "transfer_auc": mean(curves.shared.max() for curves in found),
        "transfer_auc_held_out": mean(curves.held_out.max() for curves in found),
    }


def _points(fit: ProbeFit, settings: ProbeSettings) -> Iterator[Row]:
    bands = fit.layer_bands(settings)
    for layer, (auc, (low, high)) in enumerate(zip(fit.auc.tolist(), bands, strict=True)):
        yield {"value_pair": "mean", "layer": layer, "auc": auc, "null_lo": low, "null_hi": high}
    for name, curve in fit.auc_by_value_pair.items():
        for layer, auc in enumerate(curve.tolist()):
            yield {"value_pair": name, "layer": layer, "auc": auc}
