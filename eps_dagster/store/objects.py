"""Objects are immutable files, named by their hash and published by rename."""

import hashlib
import json
import os
import re
import stat
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from eps_dagster.errors import EpsError
from eps_dagster.hashing import digest
from eps_dagster.store.manifest import StoredFile

Payload: TypeAlias = pa.Table | np.ndarray | bytes | Path
ARRAY_KEY = "array"
OBJECT_PATH = re.compile(r"objects/([0-9a-f]{2})/(?P<sha256>\1[0-9a-f]{62})(\.\w+)?")


class Damaged(EpsError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or altered. Run `eps verify`, and then the study.")


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """A reader sees the old file or the new one, whole, even if the writer dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with scratch.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def put_object(root: Path, name: str, payload: Payload) -> StoredFile:
    """Tables become Parquet and arrays safetensors. Bytes keep the suffix of their name."""
    if isinstance(payload, Path):
        return _link_in(root, payload)
    content = rows = None
    parts: Sequence[bytes | memoryview]
    if isinstance(payload, pa.Table):
        sink = pa.BufferOutputStream()
        pq.write_table(payload, sink, compression="zstd")
        parts, suffix = [sink.getvalue().to_pybytes()], ".parquet"
        content, rows = digest(payload.to_pydict()), payload.num_rows
    elif isinstance(payload, np.ndarray):
        parts, suffix = _as_safetensors(np.ascontiguousarray(payload)), ".safetensors"
    else:
        parts, suffix = [payload], Path(name).suffix
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part)
    sha256 = hashed.hexdigest()
    path = f"objects/{sha256[:2]}/{sha256}{suffix}"
    stored = StoredFile(
        path=path, sha256=sha256, size=sum(map(len, parts)), content=content or sha256, rows=rows
    )
    if not is_present(root, stored) or file_sha256(root / path) != sha256:
        write_atomically(root / path, *parts)
    return stored


def _as_safetensors(array: np.ndarray) -> tuple[bytes, memoryview]:
    """Return the library's own bytes, without its copies, for which it holds the GIL."""
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    empty = safetensors.numpy.save({ARRAY_KEY: np.empty(0, array.dtype)})  # refuses other dtypes
    entry = json.loads(empty[8:])[ARRAY_KEY] | {"shape": array.shape}
    entry["data_offsets"] = [0, array.nbytes]
    header = json.dumps({ARRAY_KEY: entry}, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header, array.reshape(-1).view(np.uint8).data


def _link_in(root: Path, source: Path) -> StoredFile:
    """Hard-link a file that is too large for memory. It must be on the store's file system."""
    with source.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        os.fsync(file.fileno())
    path = f"objects/{sha256[:2]}/{sha256}{source.suffix}"
    stored = StoredFile(path=path, sha256=sha256, size=source.stat().st_size, content=sha256)
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    # Linked, so that the source outlives a crash before the commit.
    scratch = (root / path).with_name(f".{uuid.uuid4().hex}.tmp")
    scratch.hardlink_to(source)
    scratch.replace(root / path)
    scratch.unlink(missing_ok=True)  # renaming onto the same file leaves both names
    return stored


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_present(root: Path, stored: StoredFile) -> bool:
    try:
        found = os.stat(f"{root}/{stored.path}")  # noqa: PTH116 (a `Path` takes longer to make)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size == stored.size
