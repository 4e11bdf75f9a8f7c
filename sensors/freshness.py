"""Show in Dagster what an edit or a lost file has put out of date, with no reload."""

from functools import partial

import dagster as dg

from eps_dagster.assets.orchestration.checks import report_out_of_date
from eps_dagster.assets.orchestration.findings import report_findings
from eps_dagster.core import Node, Study, dagster_name
from eps_dagster.core.freshness import Freshness, FreshnessCache
from eps_dagster.resources.dagster_internals import kept_open
from eps_dagster.store import Store


def freshness_sensor(study: Study, cache: FreshnessCache, store: Store) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"up_to_date_{dagster_name(study.name)}",
        description=f"Keeps the `up_to_date` checks and the findings of {study.name} current.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        found = cache.of(study.name)
        with kept_open(context.instance):
            report_out_of_date(study, partial(_why_out_of_date, found), context.instance)
            report_findings(study, found, store, context.instance)
        return dg.SkipReason(found.message or "Up to date.")

    return sensor


def _why_out_of_date(found: Freshness, node: Node) -> str | None:
    """The node is one that Dagster has loaded, and the study file may since have lost it."""
    if not found.builds:
        return found.reason
    if node.partition not in found.partitions.get(node.asset, ()):
        return "the study file does not ask for it. Reload the definitions"
    return found.builds.why_out_of_date(node)
