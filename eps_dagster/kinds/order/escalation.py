"""Measure what escalation catches: each rule at its thresholds, and each signal at all of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.methods import CANONICAL, MIRRORS

MAX_THRESHOLDS = 200


def rule_rows(decisions: Sequence[Row], estimator: Estimator) -> Iterator[Row]:
    for (rule, method), rows in grouped(decisions, "rule", "method").items():
        errors, flips = ([row for row in rows if row[name]] for name in ("is_error", "flipped"))
        kept = [row for row in rows if not row["escalated"]]
        yield {
            "rule": rule,
            "method": method,
            "n_items": len(rows),
            "n_errors": len(errors),
            "n_flips": len(flips),
            **estimator.share("escalated", (row["escalated"] for row in rows)),
            **estimator.share("errors_caught", (row["escalated"] for row in errors)),
            **estimator.share("flips_caught", (row["escalated"] for row in flips)),
            **estimator.share("kept_accuracy", (not row["is_error"] for row in kept)),
        }


def sweeps(predictions: Sequence[Row], estimator: Estimator) -> tuple[list[Row], list[Row]]:
    """Return each signal's AUROC for errors and for flips, and the points of its curves."""
    by_method = {method: rows for (method,), rows in grouped(predictions, "method").items()}
    single = by_method[CANONICAL]
    [mirror] = (by_method[method] for method in MIRRORS if method in by_method)
    sources = {
        "entropy": (single, "entropy"),
        "mirror_entropy": (mirror, "entropy"),
        "mirror_jsd": (mirror, "mirror_normalised_jsd"),
        "mirror_tvd": (mirror, "mirror_tvd"),
        "cyclic_jsd": (single, "cyclic_jsd"),
    }
    signals, curves = [], []
    for signal, (rows, column) in sources.items():
        values = [row[column] for row in rows]
        errors, flips = [not row["is_correct"] for row in rows], [row["flipped"] for row in single]
        for target, flags in {"errors": errors, "flips": flips}.items():
            place = {"signal": signal, "target": target}
            counts = {"method": rows[0]["method"], "n_items": len(rows), "n_targets": sum(flags)}
            signals.append(place | counts | estimator.auroc("auroc", values, flags))
            curves += [place | point for point in _curve(values, flags, estimator)]
    return signals, curves


def _curve(signal: Sequence[float], flags: Sequence[bool], estimator: Estimator) -> Iterator[Row]:
    """Yield points from the highest threshold down. Items that tie are escalated together."""
    values, is_target = np.array(signal), np.array(flags)
    thresholds = np.unique(values)[::-1]
    kept = np.linspace(0, len(thresholds) - 1, min(len(thresholds), MAX_THRESHOLDS)).round()
    for threshold in thresholds[kept.astype(int)]:
        is_escalated = values >= threshold
        caught = int((is_escalated & is_target).sum())
        point = {"threshold": float(threshold), "escalated": float(is_escalated.mean())}
        yield point | estimator.proportion("caught", caught, sum(flags))
