"""The stored tables. Each is declared once, in the YAML of the view that has its name."""

from collections.abc import Mapping

import pyarrow as pa

from eps_dagster.core.job import Job
from eps_dagster.core.sql_step import stored_schema
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.dbt_like_sql.project import Source, load_project

DRAW_READS, SECONDARY = "draw_reads", "secondary"


def _declared(names: str) -> dict[str, pa.Schema]:
    return {name: stored_schema(name) for name in names.split()}


TABLES = {
    DRAW_READS: _declared("audits pair_disruption f_cells_without_cap_hits"),
    SECONDARY: _declared(
        "draw_rates cap_sufficiency cap_exclusion disruption pair_effects length_matched "
        "conflict_balance route_contrasts level_slopes null_breakouts f_act_layers act_agreement"
    ),
}


def run_sql(
    name: str,
    job: Job,
    warehouse: Warehouse,
    variables: Mapping[str, object],
    given: Mapping[Source, pa.Table] | None = None,
) -> pa.Table:
    """A SQL model over the job's inputs, or over the tables given in their place."""
    given = given or {}
    sources = {
        source: given[source] if source in given else job.table(*source)
        for source in load_project().sources(name)
    }
    return warehouse.run_model(name, sources, variables)
