import dagster as dg

from eps_dagster.pipeline.model_host import ModelHost

# Dagster makes a resource anew for each run, and `eps run` launches one for each asset.
_HOST = ModelHost()


class ModelResource(dg.ConfigurableResource):
    """The one model that this process keeps loaded. Which one is the study file's choice."""

    def host(self) -> ModelHost:
        return _HOST
