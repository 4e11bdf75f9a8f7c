"""What the steps of a patching study share."""

from collections.abc import Sequence

from eps_dagster.core.step import Step
from eps_dagster.kinds.patching.design import Design


class DesignStep(Step):
    def __init__(self, design: Design) -> None:
        self.design, self.options = design, design.settings


class HomeStep(DesignStep):
    def partitions(self) -> Sequence[str]:
        return self.design.owners


class CellStep(DesignStep):
    def partitions(self) -> Sequence[str]:
        return self.design.paired


class BlockStep(DesignStep):
    def partitions(self) -> Sequence[str]:
        return list(self.design.blocks)
