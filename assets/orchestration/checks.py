"""An asset has a check for each gate, and `up_to_date`, which says what `eps plan` says."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import dagster as dg

from eps_dagster.assets.orchestration.events import as_table
from eps_dagster.assets.orchestration.keys import asset_key, partition_key
from eps_dagster.core import BuildStatus, Node, Step, Study
from eps_dagster.resources.dagster_internals import (
    Partition,
    check_target,
    report_runless_check,
    shown_checks,
)
from eps_dagster.store import CheckResult, Store

UP_TO_DATE = "up_to_date"
_SEVERITIES = {"halt": dg.AssetCheckSeverity.ERROR, "warn": dg.AssetCheckSeverity.WARN}


def check_specs(
    step: Step, key: dg.AssetKey, partitions: dg.PartitionsDefinition | None
) -> list[dg.AssetCheckSpec]:
    gates = [(g.name, g.description, g.settings.on_fail == "halt") for g in step.gates()]
    fresh = (UP_TO_DATE, "It was built from the study's present files and settings.", False)
    return [
        dg.AssetCheckSpec(
            name, asset=key, description=description, blocking=halts, partitions_def=partitions
        )
        for name, description, halts in (*gates, fresh)
    ]


def verdict_checks(
    key: dg.AssetKey,
    verdicts: Sequence[CheckResult],
    selected: Collection[str],
    why_out_of_date: str | None = None,
) -> list[dg.AssetCheckResult]:
    checks = [
        dg.AssetCheckResult(
            asset_key=key,
            check_name=verdict.gate,
            passed=verdict.passed,
            severity=_SEVERITIES[verdict.severity],
            metadata=_metadata(verdict),
        )
        for verdict in verdicts
    ]
    # A reason can quote a user's file, so it is metadata: a description would be Markdown.
    finding = f"Out of date: {why_out_of_date}" if why_out_of_date else "Up to date"
    fresh = dg.AssetCheckResult(
        asset_key=key,
        check_name=UP_TO_DATE,
        passed=why_out_of_date is None,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"finding": finding},
    )
    return [check for check in (*checks, fresh) if check.check_name in selected]


def streamed_checks(
    checks: Sequence[dg.AssetCheckResult], partition: Partition, instance: dg.DagsterInstance
) -> Iterator[dg.AssetCheckEvaluation]:
    """A result can be given once a run, and an evaluation once a partition."""
    target = None
    for check in checks:
        assert check.asset_key and check.check_name
        target = target or check_target(instance, check.asset_key, partition)
        yield dg.AssetCheckEvaluation(
            asset_key=check.asset_key,
            check_name=check.check_name,
            passed=check.passed,
            severity=check.severity,
            metadata=check.metadata,
            target_materialization_data=target,
            partition=partition,
        )


def checks_alone(
    study: Study,
    step: Step,
    partitions: Sequence[str],
    selected: Collection[str],
    instance: dg.DagsterInstance,
    store: Store,
) -> Iterator[dg.AssetCheckResult | dg.AssetCheckEvaluation]:
    """Check the stored files by the present thresholds. Nothing is built or written."""
    builds = BuildStatus(study, store)
    for partition in partitions:
        node = Node(step.name, partition)
        reason = builds.why_out_of_date(node)
        checks = verdict_checks(
            asset_key(study, step.name), _verdicts(builds, node), selected, reason
        )
        yield from streamed_checks(checks, partition, instance) if step.is_partitioned else checks


def report_out_of_date(
    study: Study, why_out_of_date: Callable[[Node], str | None], instance: dg.DagsterInstance
) -> None:
    """Correct `up_to_date` wherever Dagster shows another state. A partition that Dagster has
    never seen shows as missing, and is left so."""
    for step in study.steps.values():
        key = asset_key(study, step.name)
        shown = shown_checks(instance, dg.AssetCheckKey(key, UP_TO_DATE))
        seen: Collection[Partition] = instance.get_materialized_partitions(key)
        if not step.is_partitioned:
            seen = [None] if instance.get_latest_materialization_event(key) else []
        for name in step.partitions():
            partition, reason = partition_key(step, name), why_out_of_date(Node(step.name, name))
            is_right = partition in shown and shown[partition] in (None, reason is None)
            if partition in seen and not is_right:
                checks = verdict_checks(key, (), [UP_TO_DATE], reason)
                for evaluation in streamed_checks(checks, partition, instance):
                    report_runless_check(instance, evaluation)


def _verdicts(builds: BuildStatus, node: Node) -> Sequence[CheckResult]:
    status, gates = builds.status(node), builds.study.steps[node.asset].gates()
    if status.state == "done":
        return builds.manifest(node).verdicts
    if status.job and status.manifest and status.manifest == status.job.current:
        return [gate.check(builds.store.shard(status.manifest), status.job) for gate in gates]
    return [
        CheckResult(
            gate=gate.name,
            passed=False,
            severity=gate.settings.on_fail,
            relaxed=gate.settings.is_relaxed,
            message=f"There is nothing current to judge: {builds.why_out_of_date(node)}",
        )
        for gate in gates
    ]


def _metadata(verdict: CheckResult) -> dict[str, Any]:
    shown: dict[str, Any] = {"finding": verdict.message, "relaxed": verdict.relaxed}
    if verdict.offenders:
        shown["offending_rows"] = as_table(verdict.offenders)
    return shown
