"""Collect the judge's batches as they end, and carry the study on from there."""

import dagster as dg

from eps_dagster.core import Study, awaited_nodes, dagster_name
from eps_dagster.hashing import digest
from eps_dagster.resources.bundle import RESOURCE_KEYS, Resources
from eps_dagster.resources.cancelling import STUDY_TAG

_STARTED = dg.DagsterRunStatus.STARTED
MAX_TRIES = 3  # at one set of ended batches; after that the failed runs are for a person to read


def batch_sensor(study: Study, job: dg.JobDefinition) -> dg.SensorDefinition:
    judge = study.paid_judges[0]

    @dg.sensor(
        name=f"batches_{dagster_name(study.name)}",
        description=f"Collects the judge's finished batches for {study.name}.",
        job=job,
        required_resource_keys=RESOURCE_KEYS,
        minimum_interval_seconds=max(round(judge.poll_interval_s), 1),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        resources = Resources.of(context)
        judges = resources.judges(study)
        if not (awaited := awaited_nodes(study, resources.store.open())):
            return dg.SkipReason("No partition is waiting for a batch.")
        open_runs = dg.RunsFilter(tags={STUDY_TAG: study.name}, statuses=[_STARTED])
        if context.instance.get_runs_count(open_runs):
            return dg.SkipReason("A run of the study is under way, and may be waiting for them.")
        pending = judges.pending_batches()
        ended = judges.ended_batches(judge) if pending else []
        if pending and not ended:
            return dg.SkipReason(f"{len(pending)} batches are still being processed.")

        occasion = {"eps/batches": digest(study.name, sorted(ended), sorted(awaited))[:16]}
        earlier = context.instance.get_runs(dg.RunsFilter(tags=occasion))
        if len(earlier) >= MAX_TRIES or not all(run.is_finished for run in earlier):
            return dg.SkipReason("These batches are being collected, or their runs have failed.")
        return dg.RunRequest(
            run_key=f"{occasion['eps/batches']}-{len(earlier)}",
            run_config={"ops": {job.nodes[0].name: {"config": {"collect_only": True}}}},
            tags=occasion,
        )

    return sensor
