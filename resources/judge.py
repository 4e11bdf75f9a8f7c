from pathlib import Path

import dagster as dg

from eps_dagster.inference.judges import Judges
from eps_dagster.inference.model_host import ModelHost
from eps_dagster.inputs.models import Pins


class JudgeResource(dg.ConfigurableResource):
    """This holds the judges' shared cache, batches and ledger, and never an API key."""

    folder: str

    def open(self, account: str, pins: Pins, models: ModelHost) -> Judges:
        return Judges(Path(self.folder), account, pins, models)
