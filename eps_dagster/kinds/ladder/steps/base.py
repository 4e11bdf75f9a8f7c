"""What the steps of a ladder share."""

from eps_dagster.kinds.ladder.design import LadderDesign
from eps_dagster.kinds.ladder.settings import LadderSettings
from eps_dagster.kinds.patching.steps.base import DesignStep


class LadderStep(DesignStep):
    design: LadderDesign

    @property
    def ladder(self) -> LadderSettings:
        return self.design.ladder
