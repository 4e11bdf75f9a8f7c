"""The order study, which is being built."""

from collections.abc import Mapping
from typing import ClassVar

import pyarrow as pa

from eps_dagster.pipeline.study import Study


class OrderStudy(Study):
    kind = "order"
    tables: ClassVar[Mapping[str, Mapping[str, pa.Schema]]] = {}
