"""A patching study's verdicts, as a table for the terminal."""

from collections.abc import Sequence

from eps_dagster.patching.design import Design
from eps_dagster.pipeline.study import Report
from eps_dagster.store.shard import Row

MISSING = "-"


def verdict_report(units: Sequence[Row], design: Design) -> Report:
    columns = {
        "cell": lambda unit: unit["cell"],
        "slot": lambda unit: unit["slot"],
        "n": lambda unit: str(unit["n_post_exclusion"]),
        "steered F": lambda unit: _interval(unit, "steered"),
        "shuffled": lambda unit: _number(unit["shuffled_mean"]),
        "cross-type": lambda unit: _number(unit["crosstype_mean"]),
        "p (Holm)": lambda unit: _number(unit["p_holm"], ".2g"),
        "AUC": lambda unit: _number(unit["max_auc"]),
        "verdict": lambda unit: unit["quadrant"],
    }
    notes = ["F is the fraction of a full context swap that the patch achieves, with its interval."]
    if "first_token" in design.settings.arms:
        columns["beyond first token"] = lambda unit: _interval(unit, "beyond_first_token")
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


def _naming(units: Sequence[Row], note: str) -> list[str]:
    names = ", ".join(f"{unit['cell']} at {unit['slot']}" for unit in units)
    return [f"{note}: {names}."] if units else []


def _number(value: float | None, style: str = "z.2f") -> str:
    return MISSING if value is None else format(value, style)


def _interval(unit: Row, name: str) -> str:
    mean, low, high = (unit[f"{name}_{part}"] for part in ("mean", "lo", "hi"))
    return _number(mean) if low is None else f"{_number(mean)} [{_number(low)}, {_number(high)}]"
