"""The invariance study, which is being built."""

from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa

from eps_dagster.pipeline.study import Study


class InvarianceStudy(Study):
    kind = "invariance"
    tables: ClassVar[Mapping[str, Mapping[str, pa.Schema]]] = {}
