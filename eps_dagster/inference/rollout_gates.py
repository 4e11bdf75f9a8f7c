"""These gates check any step that generates."""

from pydantic import Field

from eps_dagster.core import Job
from eps_dagster.core.gates import Finding, GateSettings, no_offenders
from eps_dagster.store import Shard
from eps_dagster.store.manifest import Severity


class CapHitGate(GateSettings):
    on_fail: Severity = "warn"
    max_share: float = Field(0.02, ge=0, le=1)


class PatchLandedGate(GateSettings):
    max_error: float = Field(0.01, ge=0, description="Relative. Rounding to bfloat16 gives 0.002.")


def few_cap_hits(shard: Shard, job: Job, limits: CapHitGate) -> Finding:
    """Few answers are cut off by the token cap."""
    rows = shard.rows("rollouts", ["rollout_id", "n_tokens", "cap_hit"])
    hits = [row for row in rows if row["cap_hit"]]
    message = f"{len(hits)} of {len(rows)} answers hit the cap"
    if len(hits) <= limits.max_share * len(rows):
        return Finding(True, message)
    advice = "Raise sampling.max_new_tokens: only these rows are generated again."
    return Finding(False, f"{message}, which is {hits[0]['n_tokens']}. {advice}", hits)


def every_patch_landed(shard: Shard, job: Job, limits: PatchLandedGate) -> Finding:
    """In every rollout, the next layer received the state that the patch was to install."""
    rows = shard.rows("rollouts", ["rollout_id", "injection_error"])
    missed = [
        row
        for row in rows
        if row["injection_error"] is None or not row["injection_error"] <= limits.max_error
    ]
    return no_offenders(missed, len(rows), "rollouts lack their patch")
