"""A shard reads the files of one partition."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open

from eps_dagster.store.manifest import StoredFile
from eps_dagster.store.objects import ARRAY_KEY, Damaged, file_sha256

Row = dict[str, Any]
THREADED_BYTES = 100_000  # a smaller file is read sooner than threads are woken
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}  # by the names of safetensors


@dataclass(frozen=True, eq=False)
class Shard:
    root: Path
    files: Mapping[str, StoredFile]

    def path(self, name: str) -> Path:
        return self.root / self.files[name].path

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        with self._reading(name) as path, pq.ParquetFile(path) as file:
            return file.read(columns, use_threads=self.files[name].size > THREADED_BYTES)

    def rows(self, name: str, columns: Sequence[str] | None = None) -> list[Row]:
        return self.table(name, columns).to_pylist()

    def array(self, name: str, rows: Sequence[int] | None = None) -> np.ndarray:
        """Return the whole array, or some entries of its first axis without reading the rest."""
        with self._reading(name) as path, safe_open(path, framework="numpy") as file:
            if rows is None:
                return file.get_tensor(ARRAY_KEY)
            array = file.get_slice(ARRAY_KEY)
            return np.concatenate([array[row : row + 1] for row in rows])

    def mapped_floats(self, name: str) -> np.ndarray:
        """Return an array of floats as a read-only view of its file, which stays open as long as
        the view lives. Only the entries that are used are read, and without Python's lock."""
        with self._reading(name) as path, safe_open(path, framework="numpy") as file:
            array = file.get_slice(ARRAY_KEY)
            shape, dtype = array.get_shape(), np.dtype(_FLOATS[array.get_dtype()])
            data = np.memmap(path, np.uint8, "r")
        # The file holds one array, after its header.
        return np.ndarray(shape, dtype, data, len(data) - math.prod(shape) * dtype.itemsize)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        path = self.path(name)
        try:
            yield path
        except (OSError, pa.ArrowException, SafetensorError) as error:
            if path.is_file() and file_sha256(path) == self.files[name].sha256:
                raise
            raise Damaged(path) from error
