from pathlib import Path

import dagster as dg

from eps_dagster.store import Store


class StoreResource(dg.ConfigurableResource):
    """The workspace's objects and manifests, not Dagster's events, say what is finished."""

    root: str

    def open(self) -> Store:
        return Store(Path(self.root))
