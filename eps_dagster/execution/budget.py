"""Enforce the judge's budget, and the cost limit that `fence` sets on a pilot's projection."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import cached_property

from eps_dagster.core import Progress, Study
from eps_dagster.core.workload import (
    Workload,
    assumed_mean_tokens,
    judge_usd,
    measured_mean_tokens,
)
from eps_dagster.errors import Halted
from eps_dagster.execution.projection import (
    Usage,
    projected_for_account,
    stored_projection,
    usage_of,
)
from eps_dagster.inference.judge_ledger import checked_spending, require_whole_ledger
from eps_dagster.inference.judges import Judges
from eps_dagster.inputs.models import Pins
from eps_dagster.judge.interface import Item, Judgement
from eps_dagster.judge.settings import JudgeSettings, PaidJudgeSettings
from eps_dagster.store import Manifest, Store

# Under these, start-up and file headers outweigh the work, and a ratio says nothing.
COST_FLOOR = Usage(generation_hours=1 / 60, disk_gb=0.01, judge_usd=0.01)
_OVER_THE_LIMIT = "Finished work is kept. To go on, raise fence.stop_at in the study file."


class Budget:
    def __init__(
        self, study: Study, store: Store, pins: Pins, judges: Judges, progress: Progress
    ) -> None:
        self._study, self._store, self._pins = study, store, pins
        self._judges, self._progress = judges, progress
        self._warned: set[str] = set()

    def preflight(self) -> None:
        """Find a missing key, a retired judge or a lost ledger while nothing has been spent."""
        if self._study.paid_judges:
            require_whole_ledger(self._store, self._study.account)
        for judge in self._study.judges:
            self._study.require_trusted(judge)
            self._judges.open(judge).preflight()
            self._judges.reprice(judge)

    def before_generating(self, asset: str, rollouts: int) -> None:
        """Refuse to generate what the budget could not have judged. That part of the study's later
        generation is counted too, so a study that cannot finish does not start."""
        self.preflight()
        steps = list(self._study.steps.values())
        later = steps[list(self._study.steps).index(asset) :]
        planned = sum(each.rollouts for each in later[0].workloads())
        judged = [step for step in steps if step.judged_asset in {each.name for each in later}]
        workloads = (workload for step in judged for workload in step.workloads())
        costs = judging_costs(self._study, self._store, workloads)
        needed = sum(costs.values()) * rollouts / planned
        budgets = [judge.budget_usd for judge in costs if isinstance(judge, PaidJudgeSettings)]
        if budgets and (committed := self._judges.committed_usd()) + needed > min(budgets):
            raise Halted(
                f"Judging what {self._study.name} is about to generate would cost about "
                f"${needed:,.2f}, and ${committed:,.2f} of its budget of ${min(budgets):,.2f} is "
                "used. Raise judge.budget_usd, or measure the real cost first with --pilot."
            )

    def score(
        self, judge: JudgeSettings, items: Sequence[Item], *, urgent: bool
    ) -> list[Judgement | None]:
        """Batches are paid for before they are committed, so the cost limit is a second budget."""
        self._study.require_trusted(judge)
        projected = self._projection.judge_usd if self._projection else 0
        limit = max(projected, COST_FLOOR.judge_usd) * self._study.fence.stop_at
        if not (projected and isinstance(judge, PaidJudgeSettings) and limit < judge.budget_usd):
            return self._judges.score(judge, items, urgent=urgent)
        try:
            limited = judge.model_copy(update={"budget_usd": limit})
            return self._judges.score(limited, items, urgent=urgent)
        except Halted as halt:
            raise Halted(
                f"Judging would cost more than ${limit:,.2f}, {self._study.fence.stop_at:g} times "
                f"what the pilot projected. {_OVER_THE_LIMIT}"
            ) from halt

    def check_cost_limit(self, committed: Manifest | None = None) -> None:
        """Warn, and then stop between two shards, as the study outgrows its pilot's projection."""
        if self._projection is None:
            return
        if committed:
            self._manifests[committed.asset, committed.partition] = committed
        used, fence = usage_of(list(self._manifests.values()), self._store), self._study.fence
        # The ledger, because the early gates' judgements are also in the assets that follow them.
        used = replace(used, judge_usd=self._judges.spent_usd() if used.judge_usd else 0)
        for name in (field.name for field in fields(Usage)):
            if projected := getattr(self._projection, name):
                ratio = getattr(used, name) / max(projected, getattr(COST_FLOOR, name))
                expected = f"the {projected:.3g} that the pilot projected"
                message = f"{name} is at {ratio:.1f} times {expected}."
                if ratio >= fence.stop_at:
                    raise Halted(f"{message} {_OVER_THE_LIMIT}")
                if ratio >= fence.warn_at and name not in self._warned:
                    self._warned.add(name)
                    self._progress.warn(message)

    @cached_property
    def _projection(self) -> Usage | None:
        own = stored_projection(self._study, self._store, self._pins)
        return projected_for_account(self._study, self._store, own) if own else None

    @cached_property
    def _manifests(self) -> dict[tuple[str, str], Manifest]:
        return {(m.asset, m.partition): m for m in self._store.all_current(self._study.name)}


def judging_costs(
    study: Study, store: Store, workloads: Iterable[Workload]
) -> dict[JudgeSettings, float]:
    is_paid = bool(study.paid_judges)
    reply_tokens = checked_spending(store, study.account).reply_tokens if is_paid else None
    return judge_usd(workloads, mean_tokens(study, store), reply_tokens)


def manifests_with_pilot(study: Study, store: Store) -> list[Manifest]:
    return [m for name in (study.name, study.pilot_name) for m in store.all_current(name)]


def mean_tokens(study: Study, store: Store) -> float:
    """Return an answer's mean length as the study or its pilot measured it, or as published."""
    return measured_tokens(study, store) or assumed_mean_tokens(study.sampling.max_new_tokens)


def measured_tokens(study: Study, store: Store) -> float | None:
    cap = study.sampling.max_new_tokens
    manifests = manifests_with_pilot(study, store)
    under_this_cap = (m for m in manifests if m.recipe.settings.get("max_new_tokens") == cap)
    return measured_mean_tokens(under_this_cap)
