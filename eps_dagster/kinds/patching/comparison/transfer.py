"""Test whether the units that move in one study move in another, and measure the difference."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import Job, Row, read_stats
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.comparison.results import SUMMARY
from eps_dagster.kinds.patching.effect_measures import GAIN, SWAP, Measure
from eps_dagster.kinds.patching.samples import counts
from eps_dagster.kinds.patching.settings.analysis import Analysis, StatsSettings
from eps_dagster.kinds.patching.settings.transfer import TransferSettings
from eps_dagster.stats import EFFECT, spearman_interval

MIN_UNITS = 3
F_CELLS = ("f_cells", "f_cells")

Effects = dict[tuple[str, str], float]  # a unit's steered F, by pair and its carrier


@dataclass(frozen=True)
class Transfer:
    units: list[Row]
    summary: Row


def compare_effects(
    own: Job,
    other: Job,
    settings: TransferSettings,
    stats: StatsSettings,
    own_cells: tuple[str, str] = F_CELLS,
) -> Transfer:
    """Differences are this study's F less the other's, over the pairs that both kept. `own_cells`
    is the asset and the table that this study's F comes from.

    Both sides are read as one F: F_gain if both studies tested it, and otherwise F_beh.
    """
    summaries = _summary(own), _summary(other)
    # A summary that names no estimators was made with the published ones.
    estimators, their_estimators = (each.get("estimators", "published") for each in summaries)
    analysis = Analysis(**stats.model_dump(exclude={"estimators"}), estimators=estimators)
    measure = GAIN if estimators == their_estimators == "calibrated" else SWAP
    units, their_units = (each["per_cell"] for each in summaries)
    effects = _kept_effects(own.rows(*own_cells), measure, stats.min_separation)
    their_effects = _kept_effects(other.rows(*F_CELLS), measure, stats.min_separation)
    family = settings.family or next(filter(None, (u["family"] for u in units.values())), None)
    rows, correlated = [], []
    for key, unit in ((key, unit) for key, unit in units.items() if key in their_units):
        ours, theirs = (each[unit["cell"], unit["slot"]] for each in (effects, their_effects))
        is_correlated = bool(ours and theirs) and unit["family"] == family
        if is_correlated:
            correlated.append((list(ours.values()), list(theirs.values())))
        verdicts = {"verdict": unit["causal_verdict"]}
        verdicts["other_verdict"] = their_units[key]["causal_verdict"]
        names = {name: unit[name] for name in ("cell", "slot", "family")}
        rows.append(
            names | verdicts | _paired(ours, theirs, analysis) | {"is_correlated": is_correlated}
        )
    warnings = differences(own, other)
    if estimators != their_estimators:
        warnings.append(
            f"The estimators differ: {estimators}, against {their_estimators}. F is F_beh on both "
            "sides, and each verdict is by its own study's rule."
        )
    summary = {"family": family, "measure": measure.column, "n_units": len(correlated)}
    summary |= {"warnings": warnings} | rank_transfer(correlated, settings, analysis)
    return Transfer(rows, summary)


def rank_transfer(
    units: Sequence[tuple[Sequence[float], Sequence[float]]],
    settings: TransferSettings,
    stats: Analysis,
) -> Row:
    """Return Spearman's rho between two studies' unit means. The published interval resamples the
    pairs within each unit, and never the units."""
    found: Row = dict.fromkeys(("spearman", "spearman_lo", "spearman_hi"))
    if len(units) < MIN_UNITS:
        return found
    draws = 0 if stats.is_calibrated else stats.bootstrap_draws
    ours, theirs = (
        np.array([_means(unit[side], draws, seed) for unit in units])
        for side, seed in enumerate((settings.seed, settings.other_seed))
    )
    rho, resampled = np.split(_spearman(ours, theirs), [1])
    if np.isnan(rho[0]):
        return found
    if stats.is_calibrated:
        limits = spearman_interval(float(rho[0]), len(units), stats.confidence)
        return dict(zip(found, [rho[0], *limits], strict=True))
    tail = (1 - stats.confidence) / 2
    return dict(zip(found, [rho[0], *np.nanquantile(resampled, [tail, 1 - tail])], strict=True))


def cap_hit_shift(summary: Row, without_cap_hits: float | None) -> Row:
    """Escalate if rho is lost, changes sign, or moves by over half its interval's width. The
    interval itself will not do, since a published one need not hold the estimate."""
    rho, escalates = summary["spearman"], None
    if rho is not None:
        low, high = summary["spearman_lo"], summary["spearman_hi"]
        reach = np.inf if low is None else (high - low) / 2
        escalates = (
            without_cap_hits is None
            or bool(rho * without_cap_hits < 0)
            or bool(abs(rho - without_cap_hits) > reach)
        )
    return {"spearman_without_cap_hits": without_cap_hits, "escalates": escalates}


def spearman_line(summary: Row) -> str:
    if summary["spearman"] is None:
        return f"A rank correlation needs {MIN_UNITS} such units, with means that differ."
    rho, low, high = (summary[f"spearman{part}"] for part in ("", "_lo", "_hi"))
    limits = "" if low is None else f" [{low:.2f}, {high:.2f}]"
    return f"Spearman's rho is {rho:.2f}{limits} over {summary['n_units']} units."


def _means(values: Sequence[float], draws: int, seed: int) -> np.ndarray:
    """Return the mean, followed by that of each resample."""
    sample = np.array(values)
    positions = np.random.default_rng(seed).integers(len(sample), size=(draws, len(sample)))
    return np.append(sample.mean(), sample[positions].mean(axis=1))


def _spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Correlate two [units, draws] column by column. A constant column gives NaN."""
    from scipy.stats import rankdata  # slow to load

    a, b = (rankdata(each, axis=0) - (len(each) + 1) / 2 for each in (x, y))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(0) / np.sqrt((a * a).sum(0) * (b * b).sum(0))


def _paired(ours: Effects, theirs: Effects, stats: Analysis) -> Row:
    shared = [pair for pair in ours if pair in theirs]
    gaps, carriers = [ours[p] - theirs[p] for p in shared], [carrier for _, carrier in shared]
    difference = stats.intervals.mean(gaps, carriers, scale=EFFECT.of_difference)
    return {
        "n": len(ours),
        "other_n": len(theirs),
        "n_paired": difference.n,
        "steered_mean": np.mean(list(ours.values())) if ours else None,
        "other_steered_mean": np.mean(list(theirs.values())) if theirs else None,
        **interval_columns("difference", difference),
    }


def _kept_effects(
    f_cells: Sequence[Row], measure: Measure, min_separation: float
) -> dict[tuple[str, str], Effects]:
    """Unlike a verdict, this asks only that a pair separates, and not for an F in every arm."""
    effects: dict[tuple[str, str], Effects] = defaultdict(dict)
    for row in f_cells:
        if row["arm"] == STEERED and counts(row, measure, min_separation):
            effects[row["cell"], row["slot"]][row["pair_id"], row["carrier"]] = row[measure.column]
    return effects


def _summary(job: Job, asset: str = SUMMARY) -> Row:
    (shard,) = job.shards(asset, "stats.json").values()
    return read_stats(shard)


def differences(own: Job, other: Job, summary: str = SUMMARY) -> list[str]:
    parts = ["system", "history", "user", "role_header", "prefill"]
    ours, theirs = (
        {row["context_id"]: [row.get(part) for part in parts] for row in rows}
        for rows in (job.rows("bank", "contexts", ["context_id", *parts]) for job in (own, other))
    )
    found = []
    if changed := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        found.append(f"The banks differ in {len(changed)} contexts, such as {changed[0]}.")
    judges, their_judges = (", ".join(_summary(job, summary)["judges"]) for job in (own, other))
    if judges != their_judges:
        found.append(f"The judges differ: {judges}, against {their_judges}.")
    return found
