"""A SQL model as a step: its inputs come from its text, and its declared tests are its gates."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate, GateSettings, no_offenders
from eps_dagster.core.job import Job
from eps_dagster.core.step import Output, Read, SimpleStep
from eps_dagster.dbt_like_sql.project import Test, load_project
from eps_dagster.dbt_like_sql.runner import offending_rows
from eps_dagster.execution.services import Services
from eps_dagster.hashing import digest
from eps_dagster.inputs.models import Pins
from eps_dagster.store.shard import Shard


def model_schema(name: str) -> pa.Schema:
    columns = load_project().models[name].columns
    return pa.schema(
        pa.field(column.name, pa.type_for_alias(column.type), metadata={"doc": column.description})
        for column in columns
    )


def stored_schema(view: str) -> pa.Schema:
    """Of the table that a view shows. A view's first column is the study, which a table lacks."""
    return model_schema(view).remove(0)


def model_digest(name: str) -> str:
    """Changes with the text of the model, or of anything that it is built from."""
    project = load_project()
    return digest(project.macros, [model.sql for model in project.build_order(name)])


class SqlStep(SimpleStep):
    icons = ("sql", "duckdb")

    def __init__(
        self,
        name: str,
        partitions: Sequence[str],
        upstream: Callable[[str, str], Sequence[str]],
        variables: Mapping[str, object],
    ) -> None:
        """`upstream(asset, partition)` names the partitions of `asset` that a partition reads."""
        self.name, self.tables = name, {name: model_schema(name)}
        self._partitions, self._upstream, self._variables = partitions, upstream, variables
        self._model, self._sources = load_project().models[name], load_project().sources(name)
        self._digest = model_digest(name)

    @property
    def description(self) -> str:
        return f"{self._model.grain}\n\n```sql\n{self._model.sql}```"

    def partitions(self) -> Sequence[str]:
        return self._partitions

    def reads(self, partition: str) -> Sequence[Read]:
        tables: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for asset, table in self._sources:
            tables[asset] += (table,)
        return [Read(asset, self._upstream(asset, partition), tables[asset]) for asset in tables]

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"sql": self._digest, **self._variables}

    def gates(self) -> Sequence[Gate[Any]]:
        return [Gate(test.name, GateSettings(), self._check(test)) for test in self._model.tests]

    def build(self, job: Job, services: Services) -> Output:
        sources = {source: job.table(*source) for source in self._sources}
        return Output(
            {self.name: services.warehouse.run_model(self.name, sources, self._variables)}
        )

    def _check(self, test: Test) -> Callable[[Shard, Job, GateSettings], Finding]:
        def check(shard: Shard, job: Job, _: GateSettings) -> Finding:
            table = shard.table(self.name)
            offenders = offending_rows(test, table).to_pylist()
            return no_offenders(offenders, table.num_rows, "rows break this test")

        check.__doc__ = test.description
        return check
