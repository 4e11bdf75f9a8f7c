"""Bring a study up to date with no daemon: one in-process Dagster run after another."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import dagster as dg

from assets.factory import study_assets
from assets.keys import asset_key
from assets.observer import Observer
from eps_dagster.errors import EpsError
from eps_dagster.pipeline.expendable import drop_spent, recall_needed
from eps_dagster.pipeline.exports import sync_exports
from eps_dagster.pipeline.materialise import halted
from eps_dagster.pipeline.step import WHOLE, Step
from eps_dagster.pipeline.study import Study
from eps_dagster.pipeline.survey import Node, Survey, all_nodes
from resources.bundle import Resources
from resources.orphans import fail_orphans, owner_tag

_SILENT = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Goal:
    targets: Collection[Node] | None = None  # with what they need; None is the whole study
    force: bool = False  # the targets, not what they need
    wait: bool = True  # for the judge's batches
    may_build: Callable[[Node], bool] = lambda node: True


class Driver:
    def __init__(
        self, study: Study, resources: Resources, instance: dg.DagsterInstance, observer: Observer
    ) -> None:
        self._study, self._resources, self._instance = study, resources, instance
        self._observer, self._store = observer, resources.store.open()
        self._judges = resources.judges(study)
        self._assets = study_assets(study, observer)

    def run(self, goal: Goal) -> bool:
        """Whether the goal was reached, which it is not while batches are left pending. Raises
        `Halted` at the first failed gate."""
        fail_orphans(self._instance, self._store)
        self._study.declare(self._store)
        targets = set(all_nodes(self._study) if goal.targets is None else goal.targets)
        forced = targets if goal.force else set()
        tried: set[Node] = set()
        has_collected = False
        while True:
            survey = Survey(self._study, self._store, self._judges.pins)
            wanted = survey.with_ancestors(targets)
            if recall_needed(survey, wanted, forced - tried):
                continue
            if due := self._next_due(survey, wanted, forced, tried, goal):
                tried.update(due)
                self._launch(survey, due, force=due[0] in forced)
                continue
            left = [node for node in wanted if survey.status(node).state != "done"]
            if left and not goal.wait and not has_collected and self._model_awaits_a_batch(left):
                has_collected = True
                tried.difference_update(left)
                continue
            if not (left and goal.wait):
                sync_exports(survey)
                drop_spent(self._study, self._store, self._judges.pins)
                return not left
            self._wait_for_a_batch(left)
            tried.difference_update(left)

    def _next_due(
        self,
        survey: Survey,
        wanted: Sequence[Node],
        forced: set[Node],
        tried: set[Node],
        goal: Goal,
    ) -> list[Node]:
        """The partitions to launch next: those of the earliest asset that has any."""
        for asset, group in groupby(wanted, key=lambda node: node.asset):
            nodes, reported = list(group), self._reported(self._study.steps[asset])
            due = [
                node
                for node in nodes
                if node not in tried
                and goal.may_build(node)
                and survey.can_build(node)
                and (node in forced or node.partition not in reported or survey.has_work(node))
            ]
            if halts := [h for node in nodes if node not in due for h in survey.status(node).halts]:
                raise halted(halts)
            if due:
                return due
        return []

    def _reported(self, step: Step) -> set[str]:
        """The partitions that Dagster knows of. A run can die between a commit and its event."""
        key = asset_key(self._study, step.name)
        if step.is_partitioned:
            return self._instance.get_materialized_partitions(key)
        return {WHOLE} if self._instance.get_latest_materialization_event(key) else set()

    def _launch(self, survey: Survey, due: Sequence[Node], *, force: bool) -> None:
        step, chosen = self._study.steps[due[0].asset], set(due)
        key = asset_key(self._study, step.name)
        config = {"ops": {"__".join(key.path): {"config": {"force": force}}}, "loggers": _SILENT}

        # A run takes a range. Finished partitions may fill its gaps, so the rest share batches.
        def may_join(node: Node) -> bool:
            return node in chosen or (not force and survey.is_settled(node))

        for _, group in groupby(survey.nodes(step.name), key=may_join):
            span = list(group)
            if ends := [index for index, node in enumerate(span) if node in chosen]:
                self._observer.started(step.name, ends[-1] - ends[0] + 1)
                tags = {
                    "dagster/asset_partition_range_start": span[ends[0]].partition,
                    "dagster/asset_partition_range_end": span[ends[-1]].partition,
                }
                self._materialize(key, config, tags if step.is_partitioned else {})

    def _materialize(self, key: dg.AssetKey, config: dict, tags: dict[str, str]) -> None:
        try:
            dg.materialize(
                self._assets,
                selection=[key],
                instance=self._instance,
                resources=self._resources.by_key(),
                run_config=config,
                tags=tags | owner_tag(self._store) | {"eps/study": self._study.name},
            )
        except dg.Failure as failure:
            if isinstance(failure.__cause__, EpsError):
                raise failure.__cause__ from None
            raise

    def _model_awaits_a_batch(self, left: Sequence[Node]) -> bool:
        """One that has ended, so that the work can still be done while the model is at hand."""
        judges = self._study.provider_judges
        needs_model = any(self._study.steps[node.asset].uses_device for node in left)
        return needs_model and bool(judges and self._judges.ended_batches(judges[0]))

    def _wait_for_a_batch(self, left: Sequence[Node]) -> None:
        if not any(self._study.steps[node.asset].judged_asset for node in left):
            raise EpsError(f"{left[0]} changed while the study ran. Run it again.")
        while pending := self._judges.pending_batches():
            judge = self._study.provider_judges[0]
            self._observer.waiting(len(pending))
            time.sleep(judge.poll_interval_s)
            if self._judges.ended_batches(judge):
                return
