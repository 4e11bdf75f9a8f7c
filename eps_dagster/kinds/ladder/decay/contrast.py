"""Estimate from quartile scores how much faster a patched persona fades than a prompted one."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product
from statistics import fmean

from eps_dagster.core.tables import grouped, interval_columns
from eps_dagster.kinds.ladder.decay.fragments import CEILING, DECAY_ARMS, FLOOR, SEGMENTS
from eps_dagster.kinds.ladder.design import INSTALL
from eps_dagster.kinds.ladder.settings import DecaySettings
from eps_dagster.kinds.ladder.verdicts import over_carriers
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.stats import EFFECT, SHARE, Estimate, Estimators, Intervals, Scale
from eps_dagster.store import Row

EVERY, COHERENT = ESTIMANDS = ("all", "coh")
PRIMARY = "primary"
MEASURES = (*DECAY_ARMS, "f")
_ROUNDING = 1e-9  # differences of means that are equal on paper


class Label(StrEnum):
    DECAYS_FASTER = "patch-decays-faster"
    MORE_PERSISTENT = "patch-more-persistent"
    INCONCLUSIVE = "inconclusive"
    UNRESOLVED = "unresolved"
    UNTESTABLE = "untestable"


@dataclass(frozen=True)
class Unit:
    """A unit is one install, slot and carrier. `means` has each quartile's `decay_means` row."""

    rung: str
    slot: str
    carrier: str
    means: Sequence[Row]
    n_patched: int  # answers

    @property
    def place(self) -> Row:
        return {"direction": f"{INSTALL}_{self.rung}", "slot": self.slot, "carrier": self.carrier}

    @property
    def contrasts(self) -> Row:
        first, last = self.means[0], self.means[-1]
        steered, prompted = (first[arm] - last[arm] for arm in (STEERED, CEILING))
        return {
            "drop_steered": steered,
            "drop_ceiling": prompted,
            "delta_d": steered - prompted,
            "delta_d_f": None if None in (first["f"], last["f"]) else first["f"] - last["f"],
            "q1_gap": first[STEERED] - first[CEILING],
        }


def is_coherent(segment: Row, above: float) -> bool:
    """The coherence of a whole answer stands for each of its quartiles."""
    return segment["coherence"] is not None and segment["coherence"] > above


def supported_units(
    segments: Sequence[Row], settings: DecaySettings, min_answers: int = 1
) -> list[Unit]:
    """Return the units with `min_answers` scores in every quartile of all three arms, so that no
    contrast rests on different carriers for different arms."""
    scored = (row for row in segments if row["score"] is not None)
    scores = grouped(scored, "rung", "carrier", "arm", "slot", "segment")
    units = []
    for rung, carrier, slot in sorted({(r, c, s) for r, c, arm, s, _ in scores if arm == STEERED}):
        slots = {STEERED: slot}  # the unpatched arms have none
        cells = {
            (arm, segment): scores.get((rung, carrier, arm, slots.get(arm), segment), [])
            for arm, segment in product(DECAY_ARMS, SEGMENTS)
        }
        if min(map(len, cells.values())) >= min_answers:
            means = [_means(cells, segment, settings) for segment in SEGMENTS]
            units.append(Unit(rung, slot, carrier, means, len(cells[STEERED, SEGMENTS[0]])))
    return units


def scopes(units: Sequence[Unit], primary: Collection[str]) -> dict[str, list[Unit]]:
    """Only the primary rungs, at context-end, are ever pooled."""
    found = {PRIMARY: [unit for unit in units if unit.slot == "ce" and unit.rung in primary]}
    for unit in sorted(units, key=lambda unit: unit.slot):
        found.setdefault(scope_of(unit.place), []).append(unit)
    return found


def scope_of(place: Row) -> str:
    return place["direction"] + ("" if place["slot"] == "ce" else "|pe")


def contrast_row(units: Sequence[Unit], intervals: Intervals, min_carriers: int) -> Row:
    drop = _scale_of_drops(units)
    scales = {"delta_d": drop, "delta_d_f": drop, "q1_gap": SHARE.of_difference}
    rows = [unit.place | unit.contrasts for unit in units]
    found = {name: _pooled(rows, name, intervals, scale) for name, scale in scales.items()}
    columns = {k: v for name in found for k, v in interval_columns(name, found[name]).items()}
    labelled = label(found["delta_d"], found["delta_d_f"], min_carriers)
    return columns | {"label": labelled, "n_carriers": found["delta_d"].n}


def curve_rows(units: Sequence[Unit], intervals: Intervals) -> Iterator[Row]:
    for measure, (index, segment) in product(MEASURES, enumerate(SEGMENTS)):
        rows = [unit.place | unit.means[index] for unit in units]
        found = _pooled(rows, measure, intervals, SHARE if measure in DECAY_ARMS else EFFECT)
        place = {"measure": measure, "segment": segment, "n_carriers": found.n}
        yield place | interval_columns("value", found)


def label(delta_d: Estimate, delta_d_f: Estimate, min_carriers: int) -> Label:
    """An arm that starts lower has less to lose, so a smaller raw drop proves nothing alone."""
    if delta_d.n < min_carriers or delta_d.lo is None:
        return Label.UNTESTABLE
    if delta_d.lo > _ROUNDING:
        return Label.DECAYS_FASTER
    is_below = all(each.hi is not None and each.hi < -_ROUNDING for each in (delta_d, delta_d_f))
    return Label.MORE_PERSISTENT if is_below else Label.INCONCLUSIVE


def model_verdict(labels: Iterable[Label], estimators: Estimators) -> Label:
    """The coherent answers are chosen after the treatment, so they cannot decide alone."""
    distinct = set(labels)
    if estimators == "calibrated" and Label.UNTESTABLE in distinct:
        return Label.UNTESTABLE
    return distinct.pop() if len(distinct) == 1 else Label.UNRESOLVED


def _means(cells: dict[tuple[str, int], list[Row]], segment: int, settings: DecaySettings) -> Row:
    means = {arm: fmean(row["score"] for row in cells[arm, segment]) for arm in DECAY_ARMS}
    span = means[CEILING] - means[FLOOR]
    is_wide = abs(span) >= settings.min_denominator - _ROUNDING
    f = (means[STEERED] - means[FLOOR]) / span if is_wide else None
    return {**means, "segment": segment, "f": f}


def _scale_of_drops(units: Sequence[Unit]) -> Scale:
    """A drop is taken within one answer, so a carrier's own level cancels, and what is left shrinks
    with the root of the number of answers that are averaged."""
    answers = Counter[str]()
    for unit in units:
        answers[unit.carrier] += unit.n_patched
    return Scale(-2, 2, max_step=fmean(answers.values() or [1]) ** -0.5)


def _pooled(rows: Sequence[Row], column: str, intervals: Intervals, scale: Scale) -> Estimate:
    """Average over rungs within a carrier, and then over carriers."""
    present = grouped((row for row in rows if row[column] is not None), "carrier")
    means = {carrier: fmean(row[column] for row in own) for (carrier,), own in present.items()}
    return over_carriers(means, {row["carrier"] for row in rows}, intervals, scale)
