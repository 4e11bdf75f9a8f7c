"""What the steps of an order study share."""

from eps_dagster.core.step import Step
from eps_dagster.kinds.order.design import OrderDesign


class OrderStep(Step):
    icons: tuple[str, ...] = ("parquet",)

    def __init__(self, design: OrderDesign) -> None:
        self.design, self.options = design, design.settings
