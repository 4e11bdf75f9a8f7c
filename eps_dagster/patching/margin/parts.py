"""What the margin adds to a study."""

from eps_dagster.patching.design import Design
from eps_dagster.patching.margin.margins import Margins
from eps_dagster.patching.margin.pools import Pools
from eps_dagster.patching.margin.validation import MarginStats
from eps_dagster.patching.steps.generation import Grid
from eps_dagster.pipeline.step import Step

TABLES = {step.name: step.tables for step in (Pools, Margins, MarginStats)}


def steps(design: Design) -> list[Step]:
    return [Pools(design), Margins(Grid(design)), MarginStats(design)]
