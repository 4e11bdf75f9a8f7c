"""Build the `invariance_policy` and `invariance_selection` assets."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.core.gates import Finding, GateSettings, no_offenders
from eps_dagster.extend import WHOLE, Job, Output, Pins, Services, Shard
from eps_dagster.kinds.invariance.design import InvarianceStep
from eps_dagster.kinds.invariance.policy import POLICY_FILE, Policy, operation_weights, read_policy
from eps_dagster.kinds.invariance.tables import SQL
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS


class InvariancePolicy(InvarianceStep):
    """Freeze the last round's weights, the quotas, the seed and the train stories under one hash.
    Nothing that the policy descends from reads a held-out split."""

    tables = SQL.schemas("invariance_policy")
    icons = ("json",)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        if self.design.policy:
            return {"adopted": self.design.policy.hash}
        return self.options.model_dump(include={"search", "quotas", "seed"})

    def exports(self, partition: str) -> Mapping[str, str]:
        return {POLICY_FILE: POLICY_FILE}

    def build(self, job: Job, services: Services) -> Output:
        policy = self.design.policy or self._learnt(job)
        quotas, frozen = policy.quotas.model_dump(), {"policy_hash": policy.hash}
        rows = [
            kind | frozen | {"weight": policy.weights[name], "quota": quotas[kind["source"]]}
            for name, kind in OPERATIONS.items()
        ]
        return Output({"policy": rows, POLICY_FILE: policy.as_json()}, frozen)

    def _learnt(self, job: Job) -> Policy:
        pairs = job.rows("invariance_search", "pairs")
        seen = {row["story_id"] for row in (*job.rows("invariance_stories", "stories"), *pairs)}
        return Policy(
            weights=operation_weights(pairs, self.options.search),
            quotas=self.options.quotas,
            seed=self.options.seed,
            train_stories=tuple(sorted(seen)),
        )


class InvarianceSelection(InvarianceStep):
    """List the variants that the frozen policy chooses for each held-out story."""

    tables = SQL.schemas("invariance_candidates")

    def build(self, job: Job, services: Services) -> Output:
        policy = frozen_policy(job)
        chosen = policy.select(job.rows("invariance_candidates", "candidates"))
        return Output({"candidates": chosen}, {"policy_hash": policy.hash})


def frozen_policy(job: Job) -> Policy:
    """Read the job's policy, and check its hash."""
    return read_policy(job.shards("invariance_policy", POLICY_FILE)[WHOLE].path(POLICY_FILE))


def held_out_untouched(shard: Shard, job: Job, _: GateSettings) -> Finding:
    """No held-out story is among those that the policy was learnt from."""
    stories, seen = job.rows("invariance_stories", "stories"), set(frozen_policy(job).train_stories)
    touched = [story for story in stories if story["story_id"] in seen]
    fault = "held-out stories are among the policy's train stories"
    fix = ". Remove them, or set `drop_overlap: true`." if touched else ""
    return no_offenders(touched, len(stories), fault + fix)
