"""Check the method: what a patch disrupts, what moves the nulls, and F_act as a proxy."""

from collections.abc import Container, Iterator, Sequence

from eps_dagster.core.tables import grouped, interval_columns
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.effect_measures import SWAP
from eps_dagster.kinds.patching.samples import counts
from eps_dagster.kinds.patching.secondary.observed import Estimator
from eps_dagster.stats import SHARE, Estimators, rank_correlation

DONOR_COLUMNS = {"shuffled": "donor_value", "crosstype": "donor_cell"}


def disruption(
    pairs: Sequence[Row], controls: Container[str], estimator: Estimator
) -> Iterator[Row]:
    """Summarise `pair_disruption`. No pair is excluded, since no measure has a denominator."""
    for (cell, slot, arm), rows in grouped(pairs, "cell", "slot", "arm").items():
        incoherence = estimator(rows, "excess_incoherence", SHARE.of_difference)
        flagged = estimator(rows, "excess_flagged", SHARE.of_difference)
        yield {
            "cell": cell,
            "slot": slot,
            "arm": arm,
            "is_control": cell in controls,
            "n": incoherence.n,
            "anchor_incoherence": estimator.mean(rows, "anchor_incoherence"),
            **interval_columns("excess_incoherence", incoherence),
            **interval_columns("excess_flagged", flagged),
            "excess_tokens_mean": estimator.mean(rows, "excess_tokens"),
        }


def null_breakouts(kept: Sequence[Row], estimator: Estimator) -> Iterator[Row]:
    """Split each null arm's F by donor value or cell, from the kept rows of `pair_effects`."""
    column, bar = estimator.settings.measure.column, estimator.settings.min_separation
    for (cell, slot, arm), rows in grouped(kept, "cell", "slot", "arm").items():
        if arm in DONOR_COLUMNS:
            pooled = estimator(rows, column)
            excludes_zero = None
            if pooled.lo is not None and pooled.hi is not None:
                excludes_zero = pooled.lo > 0 or pooled.hi < 0
            for (donor,), share in grouped(rows, DONOR_COLUMNS[arm]).items():
                found = pooled if len(share) == len(rows) else estimator(share, column)
                lane = {"cell": cell, "slot": slot, "arm": arm, "donor": donor, "n": found.n}
                if column != SWAP.column:
                    swaps = estimator([r for r in share if counts(r, SWAP, bar)], SWAP.column)
                    lane |= interval_columns(SWAP.column, swaps)
                yield (
                    lane | interval_columns(column, found) | {"pooled_excludes_zero": excludes_zero}
                )


def act_agreement(layers: Sequence[Row], estimators: Estimators) -> Iterator[Row]:
    """Rank-correlate the two means of `f_act_layers` across units, for each arm and layer."""
    for (arm, layer), rows in grouped(layers, "arm", "layer").items():
        units = [row for row in rows if row["is_screened"]]
        f_act, f_beh = ([unit[name] for unit in units] for name in ("f_act_mean", "f_beh_mean"))
        found = rank_correlation(f_act, f_beh, estimators)
        place = {"arm": arm, "layer": layer, "is_read_layer": rows[0]["is_read_layer"]}
        yield place | {"n_units": found.n, "rho": found.rho, "p": found.p}
