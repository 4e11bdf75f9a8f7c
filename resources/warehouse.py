import dagster as dg

from eps_dagster.core.warehouse import Warehouse


class WarehouseResource(dg.ConfigurableResource):
    """In-memory DuckDB, for the SQL models."""

    threads: int | None = None

    def open(self) -> Warehouse:
        return Warehouse(self.threads)
