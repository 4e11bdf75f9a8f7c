"""What this analysis adds to a study."""

from collections.abc import Mapping

import pyarrow as pa

from eps_dagster.patching.design import Design
from eps_dagster.pipeline.figure_step import FigureSpec
from eps_dagster.pipeline.step import Step

TABLES: Mapping[str, Mapping[str, pa.Schema]] = {}


def steps(design: Design) -> list[Step]:
    return []


def figures(design: Design) -> list[FigureSpec]:
    return []
