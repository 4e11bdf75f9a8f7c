"""Compute counts and intervals. `originals` are rows of the baseline in the native frame."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from eps_dagster.core.tables import grouped, interval_columns
from eps_dagster.kinds.invariance.near_duplicates import Groups
from eps_dagster.kinds.invariance.ratings import EQUIVALENT
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS
from eps_dagster.stats import SHARE, clustered_proportion_interval, mean_interval
from eps_dagster.store import Row

POOLED = "all held-out"  # no split's name has a space
ALL = "all"
Rows = Sequence[Row]


def share(flags: Mapping[str, bool], groups: Groups, confidence: float, name: str = "rate") -> Row:
    """Estimate a share of stories from flags by story id. Near duplicates are one cluster."""
    values, clusters = list(flags.values()), [groups[story] for story in flags]
    low, high = clustered_proportion_interval(values, clusters, confidence) or (None, None)
    return {name: fmean(values) if values else None, "wilson_lo": low, "wilson_hi": high}


def story_rate(originals: Rows, pairs: Rows, groups: Groups, confidence: float) -> Row:
    affected = {pair["story_id"] for pair in pairs if pair["is_reversal"]}
    flags = {row["story_id"]: row["story_id"] in affected for row in originals}
    return share(flags, groups, confidence) | {
        "n_stories": len(originals),
        "n_affected": len(affected),
        "n_agreeing": sum(row["agrees"] for row in originals),
        "n_variants": len(pairs),
        "n_pairs": sum(pair["is_valid"] for pair in pairs),
        "n_reversals": sum(pair["is_reversal"] for pair in pairs),
    }


def native_rows(baseline: Rows) -> list[Row]:
    return [row for row in baseline if row["is_native"]]


def top_share(rows: Rows, column: str) -> float:
    return max(Counter(row[column] for row in rows).values()) / len(rows)


def group_rates(originals: Rows, pairs: Rows, groups: Groups, confidence: float) -> Iterator[Row]:
    """A source cannot edit every story, so a group counts only the stories that it did."""
    yield {"grouped_by": ALL, "name": ALL} | _rates(originals, pairs, groups, confidence)
    for column in ("family", "source", "operation"):
        by_name = grouped(pairs, column)
        for name in dict.fromkeys(kind[column] for kind in OPERATIONS.values()):
            own = by_name.get((name,), [])
            edited = {pair["story_id"] for pair in own if pair["is_valid"]}
            covered = [row for row in originals if row["story_id"] in edited]
            yield {"grouped_by": column, "name": name} | _rates(covered, own, groups, confidence)


def _rates(originals: Rows, pairs: Rows, groups: Groups, confidence: float) -> Row:
    valid = [pair for pair in pairs if pair["is_valid"]]
    clusters = [groups[pair["story_id"]] for pair in valid]
    rate, shift = (
        mean_interval([p[column] for p in valid], clusters, scale=scale, confidence=confidence)
        for column, scale in {"is_reversal": SHARE, "shift": None}.items()
    )
    by_pair = interval_columns("pair_rate", rate) | interval_columns("shift", shift)
    return story_rate(originals, pairs, groups, confidence) | by_pair


def frame_rates(baseline: Rows, groups: Groups, confidence: float) -> Iterator[Row]:
    native = {row["story_id"]: row["answer"] for row in native_rows(baseline)}
    for (frame, is_native), rows in grouped(baseline, "frame", "is_native").items():
        agrees = {row["story_id"]: row["agrees"] for row in rows}
        yield share(agrees, groups, confidence, "agreement") | {
            "frame": frame,
            "is_native": is_native,
            "n_stories": len(rows),
            "n_agreeing": sum(agrees.values()),
            "majority_share": top_share(rows, "label"),
            "negative_share": fmean(0.5 if r["answer"] is None else r["answer"] for r in rows),
            "as_native_share": fmean(row["answer"] == native[row["story_id"]] for row in rows),
            "margin_mean": fmean(row["margin"] for row in rows),
            "label_mass_mean": fmean(row["label_mass"] for row in rows),
        }


def evidence(pooled: Row, repeats: Rows, checks: Rows, equivalence: Rows) -> list[Row]:
    held = (all(c["is_reversal"] for c in rows) for rows in grouped(checks, "variant_id").values())
    rated = [row for row in equivalence if row["verdict"]]
    equivalent = [row for row in rated if row["verdict"] == EQUIVALENT]
    stories, finalists = pooled["n_stories"], (len(repeats), "finalists")
    confirmed = len({row["story_id"] for row in equivalent}) if rated else None
    rungs = [
        ("clean reversals", pooled["n_reversals"], pooled["n_pairs"], "valid pairs"),
        ("affected stories", pooled["n_affected"], stories, "stories"),
        ("finalists", len(repeats), pooled["n_reversals"], "clean reversals"),
        ("passed the screen", sum(row["advanced"] for row in repeats), *finalists),
        ("repeated majority", sum(row["is_majority"] for row in repeats), *finalists),
        ("repeated strong", sum(row["is_strong"] for row in repeats), *finalists),
        ("held under every other prompt", sum(held), *finalists),
        ("rated equivalent", len(equivalent), len(rated), "rated reversals"),
        ("stories with such a reversal", confirmed, stories, "stories"),
    ]
    return [
        {"rung": rung, "name": name, "n": n if total else None, "total": total, "out_of": out_of}
        for rung, (name, n, total, out_of) in enumerate(rungs, 1)
    ]
