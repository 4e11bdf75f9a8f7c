"""A patching study's verdicts, as a table for the terminal."""

from collections.abc import Sequence

from eps_dagster.patching.comparison.agreement import ALL_VALUES
from eps_dagster.patching.comparison.transfer import spearman_line
from eps_dagster.patching.design import Design
from eps_dagster.patching.verdicts import Quadrant
from eps_dagster.pipeline.report import interval, number
from eps_dagster.pipeline.study import Report
from eps_dagster.store.shard import Row
from eps_dagster.store.store import Store


def verdict_report(units: Sequence[Row], design: Design) -> Report:
    columns = {
        "cell": lambda unit: unit["cell"],
        "slot": lambda unit: unit["slot"],
        "n": lambda unit: str(unit["n_post_exclusion"]),
        "steered F": lambda unit: interval(unit, "steered"),
        "shuffled": lambda unit: number(unit["shuffled_mean"]),
        "cross-type": lambda unit: number(unit["crosstype_mean"]),
        "p (Holm)": lambda unit: number(unit["p_holm"], ".2g"),
        "AUC": lambda unit: number(unit["max_auc"]),
        "verdict": _verdict,
    }
    notes = ["F is the fraction of a full context swap that the patch achieves, with its interval."]
    if "first_token" in design.settings.arms:
        columns["beyond first token"] = lambda unit: interval(unit, "beyond_first_token")
        notes.append("Beyond first token: steered F, less the F of forcing only the first token.")
    notes += _naming(
        [unit for unit in units if unit["sampling_unit"] == "carrier"],
        "n counts carriers, since both directions share their anchors",
    )
    notes += _naming(
        [unit for unit in units if "own_value" in (unit["shuffled_donor"] or "")],
        "The shuffled donor holds the recipient's own value",
    )
    notes += _naming(
        [unit for unit in units if unit["family"] is None],
        "Outside the Holm families, so never positive",
    )
    rows = [[cell(unit) for cell in columns.values()] for unit in units]
    return Report(list(columns), rows, notes)


def comparison_notes(store: Store, study: str) -> list[str]:
    notes = []
    for shard in map(store.shard, store.all_current(study, "judge_agreement")):
        for row in shard.rows("agreement"):
            if row["cell"] is None and row["rubric"] == ALL_VALUES:
                units = [u for u in shard.rows("changes") if u["other_study"] == row["other_study"]]
                notes.append(
                    f"Against the judge of {row['other_study']}: r = {number(row['correlation'])} "
                    f"and kappa = {number(row['kappa'])} on {row['n_scored']:,} value scores; "
                    f"{sum(unit['changed'] for unit in units)} of {len(units)} verdicts change."
                )
    for shard in map(store.shard, store.all_current(study, "transfer")):
        summaries = shard.rows("summary")
        notes += [f"Against {row['other_study']}: {spearman_line(row)}" for row in summaries]
    return notes


def _verdict(unit: Row) -> str:
    is_probed = unit["quadrant"] != Quadrant.NOT_PROBED
    return unit["quadrant"] if is_probed else f"{unit['causal_verdict']}, not probed"


def _naming(units: Sequence[Row], note: str) -> list[str]:
    names = ", ".join(f"{unit['cell']} at {unit['slot']}" for unit in units)
    return [f"{note}: {names}."] if units else []
