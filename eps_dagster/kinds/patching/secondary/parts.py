"""What this analysis adds to a study."""

from eps_dagster.core.step import Step
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.secondary.draw_step import DrawReads
from eps_dagster.kinds.patching.secondary.figure_specs import figures
from eps_dagster.kinds.patching.secondary.study_step import SecondaryReads
from eps_dagster.kinds.patching.secondary.tables import TABLES

__all__ = ["TABLES", "figures", "steps"]


def steps(design: Design) -> list[Step]:
    return [DrawReads(design), SecondaryReads(design)]
