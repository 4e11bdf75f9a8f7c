"""What the margin adds to a study."""

from eps_dagster.core.step import Step
from eps_dagster.kinds.patching.design import Design
from eps_dagster.kinds.patching.margin.margins import Margins
from eps_dagster.kinds.patching.margin.pools import Pools
from eps_dagster.kinds.patching.margin.validation import MarginStats
from eps_dagster.kinds.patching.steps.generation import Grid

TABLES = {step.name: step.tables for step in (Pools, Margins, MarginStats)}


def steps(design: Design) -> list[Step]:
    return [Pools(design), Margins(Grid(design)), MarginStats(design)]
