"""Make an asset of a SQL model. Its declared tests are its checks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from eps_dagster.core.gates import Finding, GateSettings, no_offenders
from eps_dagster.core.graph import Asset, Check, Input, fixed
from eps_dagster.core.job import Job
from eps_dagster.core.services import Services
from eps_dagster.core.step import Output, Step, Wiring
from eps_dagster.dbt_like_sql.project import Project, Test
from eps_dagster.dbt_like_sql.runner import offending_rows
from eps_dagster.errors import EpsError
from eps_dagster.inputs.models import Pins
from eps_dagster.store import Shard

Variables = Callable[[Any], Mapping[str, object]]  # of the design; SQL reads them by `getvariable`


def sql_asset(
    name: str,
    project: Project,
    inputs: Sequence[Input],
    variables: Variables = lambda design: {},
    **declared: Any,
) -> Asset:
    """Declare the asset that stores a model's rows. It also takes `partitions` and `when`."""
    read = {".".join(source) for source in project.sources(name)}
    if read != {f"{each.asset}.{file}" for each in inputs for file in each.files}:
        raise EpsError(f"The inputs of {name} must be what its SQL reads: {sorted(read)}.")
    checks = [Check(test.name, _check(name, test), fixed) for test in project.models[name].tests]
    step, tables = partial(SqlStep, project, variables), {name: project.schema(name)}
    return Asset(name, step, inputs=inputs, checks=checks, tables=tables, **declared)


class SqlStep(Step):
    icons = ("sql", "duckdb")

    def __init__(self, project: Project, variables: Variables, design: Any, wiring: Wiring) -> None:
        super().__init__(design, wiring)
        self.model, self._project = project.models[self.name], project
        self._variables, self._digest = variables(design), project.digest(self.name)

    @property
    def description(self) -> str:
        return f"{self.model.grain}\n\n```sql\n{self.model.sql}```"

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"sql": self._digest, **self._variables}

    def build(self, job: Job, services: Services) -> Output:
        rows = services.warehouse.run_model(self._project, self.name, job.table, self._variables)
        return Output({self.name: rows})


def _check(name: str, test: Test) -> Callable[[Shard, Job, GateSettings], Finding]:
    def check(shard: Shard, job: Job, _: GateSettings) -> Finding:
        table = shard.table(name)
        offenders = offending_rows(test, table).to_pylist()
        return no_offenders(offenders, table.num_rows, "rows break this test")

    check.__doc__ = test.description
    return check
