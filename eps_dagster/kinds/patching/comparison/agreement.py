"""Measure how far two judges agree on the same answers, by rubric."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from eps_dagster.extend import Job, Row
from eps_dagster.kinds.patching.effect_measures import SWAP

ALL_VALUES, COHERENCE = "all values", "coherence"
MIDPOINT = 50
_MEASURES = ("mean_score", "other_mean_score", "mean_gap", "correlation", "agreement", "kappa")


def agreement_by_rubric(own: Job, other: Job, coherence_above: float) -> list[Row]:
    """Return a row for each value of each cell, then all values pooled, then coherence."""
    groups: dict[tuple[str | None, str], list[tuple[Row, Row]]] = defaultdict(list)
    for value, ours, theirs in _scored_twice(own, other):
        groups[(ours["cell"], value) if value else (None, COHERENCE)].append((ours, theirs))
    coherence = groups.pop((None, COHERENCE), [])
    pooled = [both for group in groups.values() for both in group]
    groups |= {(None, ALL_VALUES): pooled, (None, COHERENCE): coherence}
    return [
        {"cell": cell, "rubric": rubric}
        | _summarise(group, coherence_above if group is coherence else MIDPOINT)
        for (cell, rubric), group in groups.items()
        if group
    ]


def verdict_changes(own: Job, other: Job) -> list[Row]:
    """Return no rows if the estimators differ, since a change might then not be the judge's."""
    tested = (
        {u.get("measure") or SWAP.column for u in j.rows("stats", "units")} for j in (own, other)
    )
    if len(set.union(*tested)) > 1:
        return []
    theirs = {(unit["cell"], unit["slot"]): unit for unit in other.rows("stats", "units")}
    return [
        {
            "cell": unit["cell"],
            "slot": unit["slot"],
            "verdict": unit["causal_verdict"],
            "other_verdict": twin["causal_verdict"],
            "changed": unit["causal_verdict"] != twin["causal_verdict"],
            "steered_mean": unit["steered_mean"],
            "other_steered_mean": twin["steered_mean"],
        }
        for unit in own.rows("stats", "units")
        if (twin := theirs.get((unit["cell"], unit["slot"])))
    ]


def score_agreement(ours: np.ndarray, theirs: np.ndarray, threshold: float) -> Row:
    """`agreement` and Cohen's kappa count a score as met when it is above the threshold."""
    if not len(ours):
        return dict.fromkeys(_MEASURES)
    met, other_met = ours > threshold, theirs > threshold
    observed = np.mean(met == other_met)
    by_chance = met.mean() * other_met.mean() + (1 - met.mean()) * (1 - other_met.mean())
    both_vary = np.ptp(ours) > 0 and np.ptp(theirs) > 0
    return {
        "mean_score": ours.mean(),
        "other_mean_score": theirs.mean(),
        "mean_gap": np.abs(ours - theirs).mean(),
        "correlation": np.corrcoef(ours, theirs)[0, 1] if both_vary else None,
        "agreement": observed,
        "kappa": (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None,
    }


def _summarise(group: list[tuple[Row, Row]], threshold: float) -> Row:
    scores = np.array([[side["score"] for side in both] for both in group], dtype=np.float64)
    scored = scores[~np.isnan(scores).any(axis=1)]
    judges = (", ".join(sorted({both[side]["judge"] for both in group})) for side in (0, 1))
    return {
        **dict(zip(("judge", "other_judge"), judges, strict=True)),
        "n_items": len(group),
        "n_scored": len(scored),
        **score_agreement(scored[:, 0], scored[:, 1], threshold),
    }


def _scored_twice(own: Job, other: Job) -> Iterator[tuple[str | None, Row, Row]]:
    """Yield the value asked about, if any, and both studies' rows. Rubrics are matched through
    their pairs, since a bank may word them anew for another judge."""
    pairs = {pair["pair_id"]: pair for pair in own.rows("bank", "pairs")}
    their_rubrics = {row["pair_id"]: row for row in other.rows("bank", "pair_rubrics")}
    twins: dict[tuple[str, str], tuple[str, str]] = {}
    for row in own.rows("bank", "pair_rubrics"):
        for side in "ab" if row["pair_id"] in their_rubrics else "":
            pair, column = pairs[row["pair_id"]], f"rubric_{side}"
            twin = pair[f"value_{side}"], their_rubrics[row["pair_id"]][column]
            twins.setdefault((pair["cell"], row[column]), twin)

    columns = ["rollout_id", "rubric_id", "cell", "judge", "score"]
    for rollouts, scores in (("anchors", "anchor_scores"), ("grid", "judge_scores")):
        shared = _answers(own, rollouts) & _answers(other, rollouts)
        same = {rollout_id for rollout_id, _ in shared}
        theirs = {
            (r["rollout_id"], r["rubric_id"]): r for r in other.rows(scores, "scores", columns)
        }
        for row in own.rows(scores, "scores", columns):
            value, rubric = twins.get((row["cell"], row["rubric_id"]), (None, row["rubric_id"]))
            is_known = value is not None or rubric == COHERENCE
            if is_known and row["rollout_id"] in same and (row["rollout_id"], rubric) in theirs:
                yield value, row, theirs[row["rollout_id"], rubric]


def _answers(job: Job, asset: str) -> set[tuple[str, str]]:
    rows = job.rows(asset, "rollouts", ["rollout_id", "text"])
    return {(row["rollout_id"], row["text"]) for row in rows}
