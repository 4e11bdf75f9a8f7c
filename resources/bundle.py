"""Bundle the resources of a workspace, and make a study's services from them."""

from dataclasses import dataclass
from typing import Any

from eps_dagster.core import Progress, Study
from eps_dagster.execution.services import RunServices
from eps_dagster.inference.judges import Judges
from eps_dagster.resources.judge import JudgeResource
from eps_dagster.resources.model import ModelResource
from eps_dagster.resources.store import StoreResource
from eps_dagster.resources.warehouse import WarehouseResource
from eps_dagster.store import Store

RESOURCE_KEYS = {"store", "model", "judge", "warehouse"}


@dataclass(frozen=True)
class Resources:
    store: StoreResource
    model: ModelResource
    judge: JudgeResource
    warehouse: WarehouseResource

    @classmethod
    def on(cls, store: Store, *, cluster: bool = False) -> "Resources":
        return cls(
            StoreResource(root=str(store.root)),
            ModelResource(cluster=cluster),
            JudgeResource(folder=str(store.judge_folder)),
            WarehouseResource(),
        )

    @classmethod
    def of(cls, context: Any) -> "Resources":
        """Collect the resources that Dagster gave an asset, an op or a sensor."""
        return cls(**{key: getattr(context.resources, key) for key in RESOURCE_KEYS})

    def by_key(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in RESOURCE_KEYS}

    def judges(self, study: Study) -> Judges:
        return self.judge.open(study.account, study.pins(self.store.open()), self.model.host())

    def services(
        self, study: Study, progress: Progress, *, force: bool, run_id: str
    ) -> RunServices:
        opened = (self.store.open(), self.model.host(), self.judges(study), self.warehouse.open())
        return RunServices(study, *opened, progress, force=force, run_id=run_id)
