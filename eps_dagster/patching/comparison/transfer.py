"""Whether the units that move in one study move in another, and by how much they differ."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from eps_dagster.patching.analysis_settings import StatsSettings
from eps_dagster.patching.comparison.results import SUMMARY
from eps_dagster.patching.comparison.settings import TransferSettings
from eps_dagster.pipeline.job import Job
from eps_dagster.pipeline.tables import schema
from eps_dagster.stats.bootstrap import bootstrap_mean
from eps_dagster.store.shard import Row

MIN_UNITS = 3
F_CELLS = ("f_cells", "f_cells")
TRANSFER_UNITS = schema(
    "other_study cell slot family verdict other_verdict",
    **dict.fromkeys(("n", "other_n", "n_paired"), pa.int64()),
    **dict.fromkeys(("steered_mean", "other_steered_mean"), pa.float64()),
    **dict.fromkeys(("difference_mean", "difference_lo", "difference_hi"), pa.float64()),
    is_correlated=pa.bool_(),
)
TRANSFER = schema(
    "other_study family",
    n_units=pa.int64(),
    **dict.fromkeys(("spearman", "spearman_lo", "spearman_hi"), pa.float64()),
    warnings=pa.list_(pa.string()),
    spearman_without_cap_hits=pa.float64(),
    escalates=pa.bool_(),
)

Effects = dict[str, float]  # a unit's steered F, by pair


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
    is the asset and the table that this study's F comes from."""
    units, their_units = _summary(own)["per_cell"], _summary(other)["per_cell"]
    effects = _kept_effects(own.rows(*own_cells), stats.min_separation)
    their_effects = _kept_effects(other.rows(*F_CELLS), stats.min_separation)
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
            names | verdicts | _paired(ours, theirs, stats) | {"is_correlated": is_correlated}
        )
    summary = {"family": family, "n_units": len(correlated), "warnings": differences(own, other)}
    return Transfer(rows, summary | rank_transfer(correlated, settings, stats))


def rank_transfer(
    units: Sequence[tuple[Sequence[float], Sequence[float]]],
    settings: TransferSettings,
    stats: StatsSettings,
) -> Row:
    """Spearman's rho between two studies' unit means. The interval resamples the pairs within each
    unit, and never the units."""
    found: Row = dict.fromkeys(("spearman", "spearman_lo", "spearman_hi"))
    if len(units) < MIN_UNITS:
        return found
    ours, theirs = (
        np.array([_means(unit[side], stats.bootstrap_draws, seed) for unit in units])
        for side, seed in enumerate((settings.seed, settings.other_seed))
    )
    rho, resampled = np.split(_spearman(ours, theirs), [1])
    if np.isnan(rho[0]):
        return found
    tail = (1 - stats.confidence) / 2
    return dict(zip(found, [rho[0], *np.nanquantile(resampled, [tail, 1 - tail])], strict=True))


def cap_hit_shift(summary: Row, without_cap_hits: float | None) -> Row:
    """It escalates if rho is lost, changes sign, or moves by over half its interval's width. The
    interval itself will not do, since it need not hold the estimate."""
    rho, escalates = summary["spearman"], None
    if rho is not None:
        reach = (summary["spearman_hi"] - summary["spearman_lo"]) / 2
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
    return f"Spearman's rho is {rho:.2f} [{low:.2f}, {high:.2f}] over {summary['n_units']} units."


def _means(values: Sequence[float], draws: int, seed: int) -> np.ndarray:
    """The mean, followed by that of each resample."""
    sample = np.array(values)
    positions = np.random.default_rng(seed).integers(len(sample), size=(draws, len(sample)))
    return np.append(sample.mean(), sample[positions].mean(axis=1))


def _spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Column by column, of two [units, draws]. NaN where one side is constant."""
    a, b = (rankdata(each, axis=0) - (len(each) + 1) / 2 for each in (x, y))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(0) / np.sqrt((a * a).sum(0) * (b * b).sum(0))


def _paired(ours: Effects, theirs: Effects, stats: StatsSettings) -> Row:
    difference = bootstrap_mean(
        [ours[pair] - theirs[pair] for pair in ours if pair in theirs],
        draws=stats.bootstrap_draws,
        seed=stats.bootstrap_seed,
        confidence=stats.confidence,
    )
    return {
        "n": len(ours),
        "other_n": len(theirs),
        "n_paired": difference.n,
        "steered_mean": np.mean(list(ours.values())) if ours else None,
        "other_steered_mean": np.mean(list(theirs.values())) if theirs else None,
        "difference_mean": difference.mean,
        "difference_lo": difference.lo,
        "difference_hi": difference.hi,
    }


def _kept_effects(f_cells: Sequence[Row], min_separation: float) -> dict[tuple[str, str], Effects]:
    """Unlike a verdict, this asks only that a pair separates, and not for an F in every arm."""
    effects: dict[tuple[str, str], Effects] = defaultdict(dict)
    for row in f_cells:
        is_steered = row["arm"] == "steered" and row["f_beh"] is not None
        if is_steered and abs(row["separation"]) >= min_separation:
            effects[row["cell"], row["slot"]][row["pair_id"]] = row["f_beh"]
    return effects


def _summary(job: Job, asset: str = SUMMARY) -> Row:
    (shard,) = job.shards(asset, "stats.json").values()
    return json.loads(shard.path("stats.json").read_bytes())


def differences(own: Job, other: Job, summary: str = SUMMARY) -> list[str]:
    columns = ["context_id", "system", "history", "user", "role_header"]
    ours, theirs = (
        {row["context_id"]: row for row in job.rows("bank", "contexts", columns)}
        for job in (own, other)
    )
    found = []
    if changed := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        found.append(f"The banks differ in {len(changed)} contexts, such as {changed[0]}.")
    judges, their_judges = (", ".join(_summary(job, summary)["judges"]) for job in (own, other))
    if judges != their_judges:
        found.append(f"The judges differ: {judges}, against {their_judges}.")
    return found
