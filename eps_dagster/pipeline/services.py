"""What a step may use while it builds."""

from eps_dagster.engine.interface import Engine
from eps_dagster.pipeline.judges import Judges
from eps_dagster.pipeline.model_host import ModelHost
from eps_dagster.pipeline.models import Model
from eps_dagster.pipeline.progress import Progress
from eps_dagster.pipeline.spending import Spending
from eps_dagster.pipeline.study import Study
from eps_dagster.pipeline.warehouse import Warehouse
from eps_dagster.store.store import Store


class Services:
    def __init__(
        self,
        study: Study,
        store: Store,
        models: ModelHost,
        judges: Judges,
        warehouse: Warehouse,
        progress: Progress,
        *,
        force: bool = False,
        run_id: str | None = None,
    ) -> None:
        """With `force`, everything is computed afresh but judgements, which are never rebought."""
        self.store, self.judges, self.warehouse, self.progress = store, judges, warehouse, progress
        self.force, self.run_id, self._models = force, run_id, models
        self.pins = judges.pins
        self.spending = Spending(study, store, self.pins, judges, progress)

    def free_device(self) -> None:
        """For other work on the card: an engine's cache takes nearly all of it."""
        self._models.free_cache()

    def unload_model(self) -> None:
        """For a step that loads a model in its own way, and lets go of it when it is done."""
        self._models.release()

    def engine(self, model: Model) -> Engine:
        engine = self._models.engine(model)
        if note := engine.describe().get("note"):
            self.progress.warn(note)
        return engine
