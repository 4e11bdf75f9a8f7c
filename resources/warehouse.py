import dagster as dg

from eps_dagster.core import Warehouse


class WarehouseResource(dg.ConfigurableResource):
    """The SQL models run in this in-memory DuckDB."""

    threads: int | None = None

    def open(self) -> Warehouse:
        return Warehouse(self.threads)
