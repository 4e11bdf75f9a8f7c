"""What this analysis adds to a study."""

from eps_dagster.patching.design import Design
from eps_dagster.patching.secondary.draw_step import DrawReads
from eps_dagster.patching.secondary.figure_specs import figures
from eps_dagster.patching.secondary.study_step import SecondaryReads
from eps_dagster.patching.secondary.tables import TABLES
from eps_dagster.pipeline.step import Step

__all__ = ["TABLES", "figures", "steps"]


def steps(design: Design) -> list[Step]:
    return [DrawReads(design), SecondaryReads(design)]
