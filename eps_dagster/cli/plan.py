import json
import re
from dataclasses import asdict

from eps_dagster.cli.terminal import duration, print_table, say, size, warn
from eps_dagster.core import Workspace
from eps_dagster.core.freshness import check, find_study
from eps_dagster.execution.plan import AssetPlan, Estimate, make_plan
from eps_dagster.execution.projection import Usage
from eps_dagster.reporting.wording import counted

SHORT_ANSWER = 5  # tokens


def show_plan(reference: str, *, as_json: bool) -> None:
    workspace = Workspace.current()
    study = find_study(workspace, reference)
    plan = make_plan(study, workspace.store)
    if study.name in workspace.store.studies():
        check(workspace, study.name)  # for the sake of its results folder
    if as_json:
        rest = asdict(plan)
        about = {
            "study": study.name,
            "kind": study.settings.kind,
            "relaxed_gates": study.relaxed_gates,
        }
        print(json.dumps(about | rest.pop("counts") | rest, indent=2))
        return
    models = ", ".join(study.members) or study.model.id
    say(f"{study.name}: the {study.settings.kind} study of {models}")
    say(", ".join(_counted(count, name) for name, count in plan.counts.items()))
    say()
    print_table(["asset", "done", "to do", "why"], map(_asset_row, plan.assets))
    say()
    _show_estimate(plan.estimate)
    if plan.pilot_projection:
        say(projection_line(plan.pilot_projection))
    if study.relaxed_gates:
        say(f"Relaxed gates: {', '.join(study.relaxed_gates)}")
    for warning in plan.warnings:
        warn(warning)


def projection_line(usage: Usage) -> str:
    hours = duration(usage.generation_hours) if usage.generation_hours else "an unmeasured time"
    return (
        f"The pilot projects, for the whole study: {hours} on the model, "
        f"{size(usage.disk_gb)} of disk and ${usage.judge_usd:,.2f} of judging."
    )


def _counted(count: int, name: str) -> str:
    """A count is named in the plural, such as `train_stories` or `pairs to trace`."""
    plural = name.replace("_", " ")
    singular = re.sub(r"(?<=ss)es\b|s\b", "", re.sub(r"ies\b", "y", plural), count=1)
    return counted(count, singular, plural)


def _asset_row(asset: AssetPlan) -> list[str]:
    done = asset.states.get("done", 0)
    why = "; ".join(
        r if len(asset.reasons) == 1 else f"{r} ({n})" for r, n in asset.reasons.items()
    )
    return [asset.asset, str(done), str(asset.partitions - done), why]


def _whole_time(left: Estimate) -> str:
    if left.is_length_measured or not left.rollouts or left.mean_tokens < 2 * SHORT_ANSWER:
        return duration(left.hours)
    answering = sum(each.hours for each in left.durations if each.part in ("generation", "tail"))
    least = left.hours - answering * (1 - SHORT_ANSWER / left.mean_tokens)
    return (
        f"{duration(least)} to {duration(left.hours)}, for answers of {SHORT_ANSWER} to "
        f"{left.mean_tokens:,.0f} tokens. `eps run --pilot` measures their length."
    )


def _show_estimate(left: Estimate) -> None:
    counts = {
        "rollouts": left.rollouts,
        "forward passes": left.passes,
        "pairs to trace": left.traces,
        "optimiser steps": left.training_steps,
        "judge calls": left.judge_calls,
    }
    if not (work := [_counted(count, what) for what, count in counts.items() if count]):
        say("Nothing is left for the model or the judge.")
    else:
        say(f"Left, at most: {' and '.join(work)}.")
    if left.durations:
        say(f"  Time:   {_whole_time(left)}")
    rate = f"{left.mean_tokens:,.0f} tokens an answer at {left.tokens_per_s:,.0f} tokens/s, "
    details = {"generation": rate, "tail": "while the longest answers finish, "}
    for each in left.durations:
        basis = details.get(each.part, "") + each.basis
        say(f"          {each.part:<11}{duration(each.hours):>7}  {basis}")
    if left.disk_gb:
        say(f"  Disk:   {size(left.disk_gb)}")
    if left.judge_calls:
        say(f"  Judge:  ${left.usd:,.2f}")
    separate, joint = left.usd_by_mode["separate"], left.usd_by_mode["joint"]
    if separate != joint:
        say(f"          ${separate:,.2f} with `mode: separate`, one rubric a call as published")
        say(f"          ${joint:,.2f} with `mode: joint`, all of an answer's rubrics in one call")
    if left.usd_saved_by_rules:
        say(
            f"          ${left.usd_saved_by_rules:,.2f} less with `judge: {{kind: rules}}` on the "
            "cells that have a pattern or a measure for every value"
        )
