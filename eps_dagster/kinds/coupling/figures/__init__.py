"""Declare what each figure of a coupling study reads, and the function that draws it."""

from eps_dagster.extend import Figure, Input
from eps_dagster.kinds.coupling.names import WEIGHT_ASSETS


def _of_results(name: str, *tables: str) -> Figure:
    inputs = [Input("coupling_stats", "means", *tables)]
    return Figure(
        name, f"{__name__}.results:{name}", inputs, lambda d: d.settings.stats.model_dump()
    )


FIGURES = (
    _of_results("accuracy", "seeds"),
    _of_results("accuracy_by_stage"),
    _of_results("differences", "contrasts"),
    Figure(
        "training_losses",
        f"{__name__}.losses:training_losses",
        [Input(asset, "losses") for asset in WEIGHT_ASSETS.values()],
    ),
)
