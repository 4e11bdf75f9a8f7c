"""Bring a study up to date with no daemon: one in-process Dagster run after another."""

import difflib
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import dagster as dg

from eps_dagster.assets.orchestration.checks import report_out_of_date
from eps_dagster.assets.orchestration.edges import Edges
from eps_dagster.assets.orchestration.factory import study_assets
from eps_dagster.assets.orchestration.findings import report_findings
from eps_dagster.assets.orchestration.keys import asset_key
from eps_dagster.assets.orchestration.observer import Observer
from eps_dagster.assets.orchestration.runs import wait_for_a_batch
from eps_dagster.assets.orchestration.versions import Versions
from eps_dagster.core import BuildStatus, Node, Step, Study, all_nodes
from eps_dagster.core.exports import sync_exports
from eps_dagster.core.freshness import Freshness
from eps_dagster.errors import EpsError, Halted, InputError
from eps_dagster.execution.ahead import Ahead
from eps_dagster.execution.expendable import drop_consumed_files, mark_dropped_inputs_due
from eps_dagster.execution.materialise import halted
from eps_dagster.names import escape
from eps_dagster.resources.bundle import Resources
from eps_dagster.resources.cancelling import SENT_BY_TAG, STUDY_TAG, raise_if_cancelled
from eps_dagster.resources.orphans import fail_orphans, owner_tag

_SILENT = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Goal:
    targets: Collection[Node] | None = None  # with what they need; None is the whole study
    forced: Collection[Node] = ()  # computed afresh, though not what they need
    wait: bool = True  # for the judge's batches
    may_build: Callable[[Node], bool] = lambda node: True


def select_nodes(study: Study, asset: str, partitions: Sequence[str]) -> list[Node]:
    """These are names as a user typed them. With no partitions, it gives all of the asset's."""
    if asset not in study.steps:
        raise InputError(f"{study.name} has no asset {asset!r}. It has: {', '.join(study.steps)}.")
    keys = study.steps[asset].partitions()
    chosen = [key if key in keys else "__".join(map(escape, key.split("__"))) for key in partitions]
    if (key := next((key for key in chosen if key not in keys), None)) is not None:
        nearest = ", ".join(difflib.get_close_matches(key, keys, n=6, cutoff=0))
        raise InputError(f"{study.name}/{asset} has no partition {key!r}. The nearest: {nearest}.")
    return [Node(asset, key) for key in chosen or keys]


class Driver:
    def __init__(
        self,
        study: Study,
        resources: Resources,
        instance: dg.DagsterInstance,
        observer: Observer,
        run_id: str | None = None,
    ) -> None:
        """`run_id` is that of the run in which the driver itself works, if there is one."""
        self._study, self._instance = study, instance
        self._observer, self._store, self._run_id = observer, resources.store.open(), run_id
        self._judges, self._edges = resources.judges(study), Edges(study)
        self._ahead = Ahead(study)
        assets = study_assets(study, observer, self._ahead)
        self._definitions = dg.Definitions(assets=assets, resources=resources.by_key())
        self._known_to_dagster: dict[str, set[str]] = {}

    def run(self, goal: Goal) -> bool:
        """Say whether the goal was reached, which it is not while batches are left pending. Raises
        `Halted` at the first failed gate."""
        fail_orphans(self._instance, self._store)
        self._study.declare(self._store)
        try:
            with closing(self._ahead):
                is_reached = self._pursue(goal)
        except Halted:
            self._show_what_is_out_of_date()
            raise
        self._show_what_is_out_of_date()
        return is_reached

    def _show_what_is_out_of_date(self) -> None:
        builds = BuildStatus(self._study, self._store, self._judges.pins)
        for kept in sync_exports(builds):
            self._observer.warn(kept)
        report_out_of_date(self._study, builds.why_out_of_date, self._instance)
        report_findings(self._study, Freshness.of_builds(builds), self._store, self._instance)

    def _pursue(self, goal: Goal) -> bool:
        targets = set(all_nodes(self._study) if goal.targets is None else goal.targets)
        forced = set(goal.forced)
        tried: set[Node] = set()
        has_collected = False
        while True:
            builds = BuildStatus(self._study, self._store, self._judges.pins)
            wanted = builds.with_ancestors(targets)
            if mark_dropped_inputs_due(builds, wanted, forced - tried):
                continue
            if due := self._next_due(builds, wanted, forced, tried, goal):
                if not forced:
                    self._ahead.expect(builds, filter(goal.may_build, wanted))
                tried.update(due)
                self._launch(builds, due, force=due[0] in forced)
                continue
            left = [node for node in wanted if builds.status(node).state != "done"]
            if left and not goal.wait and not has_collected and self._model_awaits_a_batch(left):
                has_collected = True
                tried.difference_update(left)
                continue
            if not (left and goal.wait):
                drop_consumed_files(self._study, self._store, self._judges.pins)
                return not left
            self._ahead.close()  # a batch may take hours
            self._wait_for_a_batch(left)
            tried.difference_update(left)

    def _next_due(
        self,
        builds: BuildStatus,
        wanted: Sequence[Node],
        forced: set[Node],
        tried: set[Node],
        goal: Goal,
    ) -> list[Node]:
        """Return the due partitions of the earliest asset that has any. A launch forces all of its
        partitions or none."""
        for asset, group in groupby(wanted, key=lambda node: node.asset):
            nodes, reported = list(group), self._reported(self._study.steps[asset])
            due = [
                node
                for node in nodes
                if node not in tried
                and goal.may_build(node)
                and builds.can_build(node)
                and (node in forced or node.partition not in reported or builds.has_work(node))
            ]
            if halts := [h for node in nodes if node not in due for h in builds.status(node).halts]:
                raise halted(halts)
            if due:
                return [node for node in due if node in forced] or due
        return []

    def _reported(self, step: Step) -> set[str]:
        if step.name not in self._known_to_dagster:
            versions = Versions(self._study, step, self._edges, self._store)
            self._known_to_dagster[step.name] = versions.reported(self._instance)
        return self._known_to_dagster[step.name]

    def _launch(self, builds: BuildStatus, due: Sequence[Node], *, force: bool) -> None:
        step, chosen = self._study.steps[due[0].asset], set(due)
        key = asset_key(self._study, step.name)
        config = {"ops": {"__".join(key.path): {"config": {"force": force}}}, "loggers": _SILENT}
        for name in self._study.steps:
            if name == step.name or step.name in self._edges.upstream(name):
                self._known_to_dagster.pop(name, None)

        # A run takes a range. Finished partitions may fill its gaps, so the rest share batches.
        def may_join(node: Node) -> bool:
            return node in chosen or (not force and builds.is_settled(node))

        for _, group in groupby(builds.nodes(step.name), key=may_join):
            span = list(group)
            if ends := [index for index, node in enumerate(span) if node in chosen]:
                self._observer.started(step.name, ends[-1] - ends[0] + 1)
                tags = {
                    "dagster/asset_partition_range_start": span[ends[0]].partition,
                    "dagster/asset_partition_range_end": span[ends[-1]].partition,
                }
                self._materialize(key, config, tags if step.is_partitioned else {})

    def _materialize(self, key: dg.AssetKey, config: dict, tags: dict[str, str]) -> None:
        name = "_".join(key.path)  # with two underscores, it would be the op's
        named = dg.Definitions(jobs=[dg.define_asset_job(name, selection=[key])])
        job = dg.Definitions.merge(self._definitions, named).resolve_job_def(name)
        tags = tags | owner_tag(self._store) | {STUDY_TAG: self._study.name}
        if self._run_id:
            tags[SENT_BY_TAG] = self._run_id
        try:
            result = job.execute_in_process(run_config=config, instance=self._instance, tags=tags)
        except dg.Failure as failure:
            if isinstance(failure.__cause__, EpsError):
                raise failure.__cause__ from None
            raise
        raise_if_cancelled(self._instance, result.run_id)

    def _model_awaits_a_batch(self, left: Sequence[Node]) -> bool:
        """Say whether a batch has ended that lets work be done while the model is still loaded."""
        judges = self._study.paid_judges
        needs_model = any(self._study.steps[node.asset].loads_model for node in left)
        return needs_model and bool(judges and self._judges.ended_batches(judges[0]))

    def _wait_for_a_batch(self, left: Sequence[Node]) -> None:
        if not any(self._study.steps[node.asset].judged_asset for node in left):
            raise EpsError(f"{left[0]} changed while the study ran. Run it again.")
        wait_for_a_batch(self._study, self._judges, self._observer)
