"""The coupling study, which is being built."""

from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa

from eps_dagster.pipeline.study import Study


class CouplingStudy(Study):
    kind = "coupling"
    tables: ClassVar[Mapping[str, Mapping[str, pa.Schema]]] = {}
