"""What the steps of an order study share."""

from eps_dagster.order.design import OrderDesign
from eps_dagster.pipeline.step import Step


class OrderStep(Step):
    kinds: tuple[str, ...] = ("parquet",)

    def __init__(self, design: OrderDesign) -> None:
        self.design, self.options = design, design.settings
