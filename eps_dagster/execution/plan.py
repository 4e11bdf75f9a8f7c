"""Estimate what running a study would take, without loading weights or writing results."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from eps_dagster.core import BuildStatus, Node, Study
from eps_dagster.core.workload import Workload
from eps_dagster.errors import EpsError
from eps_dagster.execution.budget import judging_costs, mean_tokens, measured_tokens
from eps_dagster.execution.durations import Duration, Timing, added_up
from eps_dagster.execution.projection import Usage, stored_projection, summed
from eps_dagster.execution.speeds import Sizes, find_sizes, find_speeds
from eps_dagster.inputs.models import Model
from eps_dagster.judge.settings import PaidJudgeSettings
from eps_dagster.store import Store


@dataclass(frozen=True)
class AssetPlan:
    asset: str
    partitions: int
    states: Mapping[str, int]
    reasons: Mapping[str, int]  # why partitions are not done, with how many each concerns


@dataclass(frozen=True)
class Estimate:
    """These are upper bounds on what is left: rows that an outdated shard will reuse count too."""

    rollouts: int
    passes: int
    traces: int
    training_steps: int
    judge_calls: int
    mean_tokens: float
    is_length_measured: bool  # or else `mean_tokens` is the published study's, within the cap
    tokens_per_s: float
    speed_basis: str
    gpu_hours: float  # of generation
    hours: float  # of the whole run
    durations: Sequence[Duration]  # its parts
    disk_gb: float
    usd: float
    usd_by_mode: Mapping[str, float]  # if every judge that has both modes took the one named
    usd_saved_by_rules: float  # if the rules judge took the cells that it can measure


@dataclass(frozen=True)
class Plan:
    counts: Mapping[str, int]
    assets: Sequence[AssetPlan]
    estimate: Estimate
    pilot_projection: Usage | None
    warnings: Sequence[str]


def make_plan(study: Study, store: Store) -> Plan:
    plan = _plan_with_members(study, store) if study.members else _own_plan(study, store)
    over = {j.budget_usd for j in study.paid_judges if plan.estimate.usd > j.budget_usd}
    shared = " for all the models together" * bool(study.members)
    warnings = (
        f"Judging is estimated above judge.budget_usd, which is ${budget:,.2f}{shared}."
        for budget in over
    )
    return replace(plan, warnings=[*plan.warnings, *warnings])


def _plan_with_members(study: Study, store: Store) -> Plan:
    """Each member is one row among the assets, with the causes at the head of its graph."""
    plans = {member.name: _own_plan(member, store) for member in study.members.values()}
    own, rows = _own_plan(study, store), []
    for name, plan in plans.items():
        states = sum((Counter(asset.states) for asset in plan.assets), Counter[str]())
        causes = (asset for asset in plan.assets if asset.states.keys() - {"done", "waiting"})
        reasons = sum((Counter(asset.reasons) for asset in causes), Counter[str]())
        rows.append(AssetPlan(name, states.total(), dict(states), dict(reasons)))
    projections = [plan.pilot_projection for plan in plans.values() if plan.pilot_projection]
    return Plan(
        own.counts,
        [*rows, *own.assets],
        _together([plan.estimate for plan in plans.values()]),
        summed(projections) if len(projections) == len(plans) else None,
        list(dict.fromkeys(each for plan in (own, *plans.values()) for each in plan.warnings)),
    )


def _together(parts: Sequence[Estimate]) -> Estimate:
    first = parts[0]
    rates = ("mean_tokens", "is_length_measured", "tokens_per_s", "speed_basis")
    others = (*rates, "usd_by_mode", "durations")
    amounts = (field.name for field in fields(Estimate) if field.name not in others)
    sums: dict[str, Any] = {name: sum(getattr(each, name) for each in parts) for name in amounts}
    whole = replace(first, **sums)
    by_mode = {mode: sum(each.usd_by_mode[mode] for each in parts) for mode in first.usd_by_mode}
    if tokens := sum(each.rollouts * each.mean_tokens for each in parts):
        whole = replace(
            whole,
            mean_tokens=tokens / whole.rollouts,
            is_length_measured=all(each.is_length_measured for each in parts if each.rollouts),
            tokens_per_s=tokens / (3600 * whole.gpu_hours),
            speed_basis="; ".join(dict.fromkeys(e.speed_basis for e in parts if e.rollouts)),
        )
    durations = added_up(duration for each in parts for duration in each.durations)
    return replace(whole, usd_by_mode=by_mode, durations=durations)


def _own_plan(study: Study, store: Store) -> Plan:
    pins = study.pins(store, persist=False)
    builds, warnings = BuildStatus(study, store, pins), list(study.warnings())
    nodes = builds.nodes()
    try:
        model: Model | None = pins.model(study.model)
        found = {node: (builds.status(node).state, builds.status(node).reason) for node in nodes}
        projection = stored_projection(study, store, pins)
    except EpsError as error:
        warnings.append(f"Planned without the model. {error}")
        found, model, projection = dict.fromkeys(nodes, ("waiting", "needs the model")), None, None

    assets = []
    for name in study.steps:
        states, reasons = zip(*(found[node] for node in builds.nodes(name)), strict=True)
        tallies = (dict(Counter(filter(None, each))) for each in (states, reasons))
        assets.append(AssetPlan(name, len(states), *tallies))
    left = [node for node in nodes if found[node][0] not in ("done", "reusable")]
    estimate = _estimate(study, store, model, left)
    return Plan(study.counts(), assets, estimate, projection, warnings)


def _estimate(study: Study, store: Store, model: Model | None, left: Sequence[Node]) -> Estimate:
    work: list[Workload] = [study.steps[asset].workload(partition) for asset, partition in left]
    rollouts, contexts = sum(w.rollouts for w in work), sum(w.contexts for w in work)
    needs_model = any(study.steps[node.asset].loads_model for node in left)
    sizes = find_sizes(study, model) if needs_model else Sizes()
    tokens, speeds = mean_tokens(study, store), find_speeds(study, store, model, sizes)
    durations = Timing(study, store, model, sizes, speeds, tokens).durations(left)
    (speed, basis), state_size = speeds.generation, sizes.layers * sizes.width
    # Half-precision answer states, and single-precision context states at two slots.
    size = rollouts * (2 * state_size + 5 * tokens) + contexts * 2 * 4 * state_size
    usd = sum(judging_costs(study, store, work).values())
    unmeasurable = (workload for workload in work if not workload.is_measurable)
    return Estimate(
        rollouts=rollouts,
        passes=sum(workload.passes for workload in work),
        traces=sum(workload.traces for workload in work),
        training_steps=sum(workload.training_steps for workload in work),
        judge_calls=sum(workload.calls for workload in work),
        mean_tokens=tokens,
        is_length_measured=bool(measured_tokens(study, store)),
        tokens_per_s=speed,
        speed_basis=basis,
        gpu_hours=rollouts * tokens / speed / 3600,
        hours=sum(each.hours for each in durations),
        durations=durations,
        disk_gb=(size + study.disk_bytes(left, model)) / 1e9,
        usd=usd,
        usd_by_mode={
            mode: sum(judging_costs(study, store, _in_mode(mode, work)).values())
            for mode in ("separate", "joint")
        },
        usd_saved_by_rules=max(usd - sum(judging_costs(study, store, unmeasurable).values()), 0),
    )


def _in_mode(mode: str, workloads: Sequence[Workload]) -> Iterator[Workload]:
    """A pilot's check of joint mode is counted only for a study that is in that mode."""
    for work in workloads:
        if work.checks_joint:
            yield from [work] * (mode == "joint")
        elif isinstance(work.judge, PaidJudgeSettings) and work.judge.can_be_joint:
            yield replace(work, judge=work.judge.model_copy(update={"mode": mode}))
        else:
            yield work
