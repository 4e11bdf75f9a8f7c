"""Turn F_target by carrier into a verdict for each direction and slot."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from statistics import fmean

from eps_dagster.core.tables import grouped, interval_columns
from eps_dagster.kinds.ladder.design import ARMS, ERASE, INSTALL, NULLS, Direction
from eps_dagster.kinds.ladder.settings import LadderStatsSettings
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.verdicts import lies_above
from eps_dagster.stats import EFFECT, Estimate, Estimators, Intervals, Scale, holm
from eps_dagster.stats.paired_t import paired_t_p
from eps_dagster.store import Row

ByCarrier = Mapping[str, float]
Effects = Mapping[tuple[str, str, str], ByCarrier]  # by direction, slot and arm

# An erase's netted F is all of its F_target if plain answers take the persona's place, and half of
# it if answers that are neither do.
MIN_NETTED_SHARE = 0.75


class LadderVerdict(StrEnum):
    TRANSFERS = "transfers"
    ERASES_ONLY = "erases-only"
    NO_CLEAN_TRANSFER = "no-clean-transfer"
    UNTESTABLE = "untestable"


def effects_of(cells: Iterable[Row], column: str = "f_target") -> Effects:
    effects: dict[tuple[str, str, str], dict[str, float]] = {}
    for row in (row for row in cells if row[column] is not None):
        lane = effects.setdefault((row["direction"], row["slot"], row["arm"]), {})
        lane[row["carrier"]] = row[column]
    return effects


def over_carriers(
    values: ByCarrier, carriers: Iterable[str], intervals: Intervals, scale: Scale
) -> Estimate:
    """Published series over the same `carriers` share their resamples, whichever each one lacks."""
    return intervals.mean([values.get(carrier) for carrier in sorted(carriers)], scale=scale)


def unit_rows(
    directions: Sequence[Direction],
    slots: Sequence[str],
    cells: Sequence[Row],
    run: Collection[str],
    settings: LadderStatsSettings,
    estimators: Estimators,
) -> list[Row]:
    """Give a verdict from rows of `ladder_cells`. `run` has the rungs that passed their gate."""
    effects = effects_of(cells)
    units = [
        _estimates(direction, slot, effects, direction.rung in run, settings, estimators)
        for direction in directions
        for slot in slots
    ]
    if estimators == "published":
        return [unit | _by_intervals(unit) for unit in units]
    units = [unit | _paired_test(unit, effects, settings) for unit in units]
    tested = (unit for unit in units if not unit["not_tested_reason"])
    for family in grouped(tested, "kind", "slot").values():
        for unit, p in zip(family, holm([each["p_iut"] for each in family]).tolist(), strict=True):
            unit.update(p_holm=p, holm_family_m=len(family))
    netted = effects_of(cells, "f_netted")
    return [unit | _by_test(unit, effects, netted, 1 - settings.confidence) for unit in units]


def _estimates(
    direction: Direction,
    slot: str,
    effects: Effects,
    is_run: bool,
    settings: LadderStatsSettings,
    estimators: Estimators,
) -> Row:
    lanes = {arm: effects.get((direction.name, slot, arm), {}) for arm in ARMS}
    carriers = {carrier for lane in lanes.values() for carrier in lane}
    intervals = settings.intervals(estimators)
    found = {arm: over_carriers(lane, carriers, intervals, EFFECT) for arm, lane in lanes.items()}
    # Any disturbance may wash a persona out, so only an install is expected to have quiet nulls.
    is_flagged = direction.kind == INSTALL and any(
        (mean := found[arm].mean) is not None and mean > settings.null_sanity_above for arm in NULLS
    )
    reason = None
    if not is_run:
        reason = "its rung failed the gate"
    elif found[STEERED].n < settings.min_carriers:
        reason = f"under {settings.min_carriers} carriers have an F"
    return {
        "direction": direction.name,
        "slot": slot,
        **{k: v for arm in ARMS for k, v in interval_columns(arm, found[arm]).items()},
        "null_sanity_flag": is_flagged,
        "verdict": LadderVerdict.UNTESTABLE,
        "not_tested_reason": reason,
        "is_withheld": False,
        **direction._asdict(),
        "n_carriers": found[STEERED].n,
        **dict.fromkeys(("n_paired", "p_iut", "p_holm", "holm_family_m")),
        "estimators": estimators,
    }


def _by_intervals(unit: Row) -> Row:
    if unit["not_tested_reason"]:
        return {}
    steered, *nulls = (
        Estimate(0, lo=unit[f"{arm}_lo"], hi=unit[f"{arm}_hi"]) for arm in (STEERED, *NULLS)
    )
    if (is_disjoint := lies_above(steered, nulls)) is None:
        return {"not_tested_reason": "a null has under 2 carriers"}
    is_clean = is_disjoint and not unit["null_sanity_flag"]
    verdict = LadderVerdict.TRANSFERS if is_clean else LadderVerdict.NO_CLEAN_TRANSFER
    return {"verdict": verdict, "is_withheld": is_disjoint and not is_clean}


def _paired_test(unit: Row, effects: Effects, settings: LadderStatsSettings) -> Row:
    if unit["not_tested_reason"]:
        return {}
    steered, *nulls = (_lane(effects, unit, arm) for arm in (STEERED, *NULLS))
    gaps = [[steered[key] - null[key] for key in steered if key in null] for null in nulls]
    if (n := min(map(len, gaps))) < settings.min_carriers:
        return {"not_tested_reason": f"a null has under {settings.min_carriers} carriers"}
    return {"n_paired": n, "p_iut": max(map(paired_t_p, gaps))}


def _by_test(unit: Row, effects: Effects, netted: Effects, alpha: float) -> Row:
    """A unit that no steered answers could have made positive is untestable."""
    if unit["not_tested_reason"]:
        return {}
    is_significant = unit["p_holm"] < alpha
    if unit["null_sanity_flag"]:
        return {"not_tested_reason": "a null shows the persona", "is_withheld": is_significant}
    if not is_significant:
        if paired_t_p([1] * unit["n_paired"]) * unit["holm_family_m"] >= alpha:
            return {"not_tested_reason": "too few carriers for this many rungs"}
        return {"verdict": LadderVerdict.NO_CLEAN_TRANSFER}
    if unit["kind"] == INSTALL:
        return {"verdict": LadderVerdict.TRANSFERS}
    target, net = _lane(effects, unit, STEERED), _lane(netted, unit, STEERED)
    gaps = [net[key] - MIN_NETTED_SHARE * target[key] for key in target if key in net]
    is_plain = bool(gaps) and fmean(gaps) >= 0
    return {"verdict": LadderVerdict.TRANSFERS if is_plain else LadderVerdict.ERASES_ONLY}


def _lane(effects: Effects, unit: Row, arm: str) -> ByCarrier:
    return effects.get((unit["direction"], unit["slot"], arm), {})


def asymmetry_rows(
    installs: Iterable[Direction], slots: Sequence[str], effects: Effects, intervals: Intervals
) -> Iterator[Row]:
    for install in installs:
        for slot in slots:
            gaps = erase_less_install(install, slot, effects)
            found = over_carriers(gaps, gaps, intervals, EFFECT.of_difference)
            place = {"rung": install.rung, "slot": slot, "n_carriers": found.n}
            yield place | interval_columns("difference", found)


def erase_less_install(install: Direction, slot: str, effects: Effects) -> ByCarrier:
    names = (install.name, install._replace(kind=ERASE).name)
    installed, erased = (effects.get((name, slot, STEERED), {}) for name in names)
    return {key: erased[key] - installed[key] for key in installed if key in erased}
