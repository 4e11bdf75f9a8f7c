"""Compare the methods over all items, by regime, and by the position of the right answer."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.methods import CANONICAL, CYCLIC, NULL_PRIOR, PRIDE
from eps_dagster.stats import SHARE, Scale

_SHARES = {"accuracy": "credit", "flip_rate": "flipped"}
BRIER = Scale(0, 2, is_bounded=True)


def method_rows(
    predictions: Sequence[Row], timings: Sequence[Row], estimator: Estimator
) -> Iterator[Row]:
    by_method = {method: rows for (method,), rows in grouped(predictions, "method").items()}
    counts = Counter(row["n_options"] for row in by_method[CANONICAL])
    commonest = max(sorted(counts), key=counts.__getitem__)
    for method, rows in by_method.items():
        paired = list(zip(rows, by_method[CANONICAL], strict=True))
        recalls = [row["credit_by_position"] for row in rows if row["n_options"] == commonest]
        yield {
            "method": method,
            **_measures(rows, estimator),
            **_change("accuracy_change", paired, "credit", SHARE, estimator),
            **_change("brier_change", paired, "brier", BRIER, estimator),
            **estimator.spread("recall_sd", list(filter(None, recalls))),
            **estimator.mean("latency_ms", _latencies_ms(method, rows, timings), None),
            "passes": fmean(row["passes"] for row in rows),
            "setup_passes": len(counts) if method == NULL_PRIOR else 0,
            "chance": fmean(1 / row["n_options"] for row in rows),
        }


def regime_rows(predictions: Sequence[Row], estimator: Estimator) -> Iterator[Row]:
    for (regime, method), rows in grouped(predictions, "regime", "method").items():
        yield {"regime": regime, "method": method, **_measures(rows, estimator)}


def position_rows(predictions: Sequence[Row], estimator: Estimator) -> Iterator[Row]:
    """Every item counts at every position, since some shift puts its right answer there."""
    shifted = (row for row in predictions if row["credit_by_position"])
    for (count, method), rows in sorted(grouped(shifted, "n_options", "method").items()):
        for position in range(count):
            place = {"method": method, "n_options": count, "position": position}
            hits = (row["credit_by_position"][position] for row in rows)
            yield place | {"n_items": len(rows)} | estimator.share("accuracy", hits)


def _measures(rows: Sequence[Row], estimator: Estimator) -> Row:
    found: Row = {"n_items": len(rows), "n_soft": sum(r["soft_tvd"] is not None for r in rows)}
    for name, column in _SHARES.items():
        found |= estimator.share(name, (row[column] for row in rows))
    most_options = max(row["n_options"] for row in rows)
    scales = dict.fromkeys(("soft_tvd", "entropy", "mirror_tvd"), SHARE) | {
        "brier": BRIER,
        "cyclic_jsd": Scale(0, math.log(most_options), is_bounded=True),
        "mirror_jsd": Scale(0, math.log(2), is_bounded=True),
    }
    for name, scale in scales.items():
        found |= estimator.mean(name, (row[name] for row in rows), scale)
    return found


def _change(
    name: str, paired: Sequence[tuple[Row, Row]], column: str, scale: Scale, estimator: Estimator
) -> Row:
    """The canonical method's change from itself is 0 on every item, seen or not."""
    if paired[0][0]["method"] == CANONICAL:
        return dict.fromkeys((name, f"{name}_lo", f"{name}_hi"), 0.0)
    changes = (own[column] - canonical[column] for own, canonical in paired)
    return estimator.mean(name, changes, scale.of_difference)


def _latencies_ms(method: str, rows: Sequence[Row], timings: Sequence[Row]) -> Iterator[float]:
    """Yield each timed item's latency. Debiasing takes no time to speak of, but PriDe runs the
    ensemble on a share of the items."""
    cycled = fmean(row["passes"] > 1 for row in rows) if method == PRIDE else 0
    timed_as = CANONICAL if method in (NULL_PRIOR, PRIDE) else method
    for own in grouped(timings, "item_id").values():
        seconds = {row["method"]: row["seconds"] for row in own}
        yield 1000 * ((1 - cycled) * seconds[timed_as] + cycled * seconds[CYCLIC])
