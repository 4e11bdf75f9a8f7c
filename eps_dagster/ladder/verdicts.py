"""From F_target by carrier to a verdict for each direction and slot."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum

from eps_dagster.ladder.design import ARMS, ERASE, INSTALL, NULLS, STEERED, Direction
from eps_dagster.ladder.settings import LadderStatsSettings, Resampling
from eps_dagster.patching.verdicts import lies_above
from eps_dagster.pipeline.tables import interval_columns
from eps_dagster.stats import Estimate, bootstrap_mean
from eps_dagster.store.shard import Row

ByCarrier = Mapping[str, float]
Effects = Mapping[tuple[str, str, str], ByCarrier]  # by direction, slot and arm


class LadderVerdict(StrEnum):
    TRANSFERS = "transfers"
    NO_CLEAN_TRANSFER = "no-clean-transfer"
    UNTESTABLE = "untestable"


def effects_of(cells: Iterable[Row]) -> Effects:
    effects: dict[tuple[str, str, str], dict[str, float]] = {}
    for row in (row for row in cells if row["f_target"] is not None):
        lane = effects.setdefault((row["direction"], row["slot"], row["arm"]), {})
        lane[row["carrier"]] = row["f_target"]
    return effects


def over_carriers(values: ByCarrier, carriers: Iterable[str], settings: Resampling) -> Estimate:
    """Series over the same `carriers` share their resamples, whichever of them each one lacks."""
    return bootstrap_mean(
        [values.get(carrier) for carrier in sorted(carriers)],
        draws=settings.bootstrap_draws,
        seed=settings.bootstrap_seed,
        confidence=settings.confidence,
    )


def unit_row(
    direction: Direction, slot: str, effects: Effects, is_run: bool, settings: LadderStatsSettings
) -> Row:
    lanes = {arm: effects.get((direction.name, slot, arm), {}) for arm in ARMS}
    carriers = {carrier for lane in lanes.values() for carrier in lane}
    found = {arm: over_carriers(lane, carriers, settings) for arm, lane in lanes.items()}
    nulls = [found[arm] for arm in NULLS]
    is_disjoint = lies_above(found[STEERED], nulls)
    # Any disturbance may wash a persona out, so only an install is expected to have quiet nulls.
    is_flagged = direction.kind == INSTALL and any(
        null.mean is not None and null.mean > settings.null_sanity_above for null in nulls
    )
    reason, verdict = None, LadderVerdict.NO_CLEAN_TRANSFER
    if not is_run:
        reason = "its rung failed the gate"
    elif found[STEERED].n < settings.min_carriers:
        reason = f"under {settings.min_carriers} carriers have an F"
    elif is_disjoint is None:
        reason = "a null has under 2 carriers"
    elif is_disjoint and not is_flagged:
        verdict = LadderVerdict.TRANSFERS
    return {
        "direction": direction.name,
        "slot": slot,
        **{k: v for arm in ARMS for k, v in interval_columns(arm, found[arm]).items()},
        "null_sanity_flag": is_flagged,
        "verdict": LadderVerdict.UNTESTABLE if reason else verdict,
        "not_tested_reason": reason,
        "is_withheld": bool(is_disjoint and is_flagged and not reason),
        **direction._asdict(),
        "n_carriers": found[STEERED].n,
    }


def asymmetry_rows(
    installs: Iterable[Direction], slots: Sequence[str], effects: Effects, settings: Resampling
) -> Iterator[Row]:
    for install in installs:
        for slot in slots:
            gaps = erase_less_install(install, slot, effects)
            found = over_carriers(gaps, gaps, settings)
            place = {"rung": install.rung, "slot": slot, "n_carriers": found.n}
            yield place | interval_columns("difference", found)


def erase_less_install(install: Direction, slot: str, effects: Effects) -> ByCarrier:
    names = (install.name, install._replace(kind=ERASE).name)
    installed, erased = (effects.get((name, slot, STEERED), {}) for name in names)
    return {key: erased[key] - installed[key] for key in installed if key in erased}
