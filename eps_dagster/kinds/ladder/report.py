"""Format a ladder's verdicts as a table for the terminal."""

from collections.abc import Iterator

from eps_dagster.extend import Report, Row, Store, interval, number
from eps_dagster.kinds.ladder.decay.contrast import COHERENT, PRIMARY, Label
from eps_dagster.kinds.ladder.design import CROSS_TYPE, SAME_VALUE
from eps_dagster.kinds.patching.arms import STEERED

HEADER = ("direction", "slot", "carriers", "steered F", "same-value", "cross-type", "verdict")
PUBLISHED = (
    "estimators: published. A persona transfers if its bootstrap interval clears both nulls'."
)
CALIBRATED = (
    "A persona transfers if it beats both nulls, paired by carrier, after Holm's adjustment."
)


def ladder_report(store: Store, study: str) -> Report:
    def rows(asset: str, table: str) -> list[Row]:
        holders = (m for m in store.all_current(study, asset) if table in m.files)
        return [row for manifest in holders for row in store.shard(manifest).rows(table)]

    units = rows("ladder_stats", "units")
    is_calibrated = all(unit.get("estimators") == "calibrated" for unit in units)
    notes = [
        "F is the fraction of a full context swap that the patch achieves, with its interval.",
        CALIBRATED if is_calibrated else PUBLISHED,
        *map(_trend, rows("ladder_stats", "trends")),
        *_decay(rows("decay_stats", "units")),
        *(
            f"Against {manifest.partition}: {manifest.details['summary']}"
            for manifest in store.all_current(study, "ladder_transfer")
            if not manifest.empty_reason
        ),
    ]
    if not all(row["is_equal"] for row in rows("bank", "plain_render")):
        notes.append("The plain context is not what this model gets without a system message.")
    return Report(HEADER, list(map(_unit, units)), notes)


def _verdict(unit: Row) -> str:
    if unit["not_tested_reason"]:
        return f"not tested: {unit['not_tested_reason']}"
    if unit.get("p_holm") is not None:
        return f"{unit['verdict']} (p {unit['p_holm']:.2g})"
    return unit["verdict"] + (", withheld: a null is too high" if unit["is_withheld"] else "")


def _unit(unit: Row) -> list[str]:
    nulls = (number(unit[f"{arm}_mean"]) for arm in (SAME_VALUE, CROSS_TYPE))
    place = (unit["direction"], unit["slot"], str(unit["n_carriers"]))
    return [*place, interval(unit, STEERED), *nulls, _verdict(unit)]


def _trend(test: Row) -> str:
    if test["rho"] is None:
        return (
            f"Trend, {test['family']}: untestable. It needs 3 rungs that differ in rank and in F."
        )
    return f"Trend, {test['family']}: rho {test['rho']:z.2f}, Holm p {test['p_holm']:.2g}."


def _decay(units: list[Row]) -> Iterator[str]:
    for unit in (u for u in units if (u["scope"], u["estimand"]) == (PRIMARY, COHERENT)):
        if not unit["n_carriers"]:
            yield (
                f"Decay, {unit['model']}: {unit['model_verdict']}. No primary rung has coherent "
                "answers, long enough to cut, in all three arms at context-end."
            )
            continue
        yield (
            f"Decay, {unit['model']}: {unit['model_verdict']}. On coherent answers and "
            f"{unit['n_carriers']} carriers, the patched less the prompted drop is "
            f"{interval(unit, 'delta_d')}, and the drop in F {interval(unit, 'delta_d_f')}."
        )
        if reason := unit.get("not_tested_reason"):
            yield f"It has no label: {reason}."
        if unit["label"] == Label.INCONCLUSIVE and unit["delta_d_hi"] < 0:
            gap = interval(unit, "q1_gap")
            yield f"A lower start may explain that: the first quartiles differ by {gap}."
