"""Mark as failed the runs whose process has died."""

import dagster as dg

from eps_dagster.resources.bundle import RESOURCE_KEYS, Resources
from eps_dagster.resources.orphans import fail_orphans


@dg.sensor(
    description="Marks as failed the runs whose process has died, so that they block no other.",
    required_resource_keys=RESOURCE_KEYS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def orphans(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    failed = fail_orphans(context.instance, Resources.of(context).store.open())
    return dg.SkipReason(f"{failed} runs had lost their process.")
