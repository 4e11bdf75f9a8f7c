"""Show one file of one manifest, current or not: row by row, or as it is stored."""

import io
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from eps_dagster.core.warehouse import read_parquet
from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.dashboard.rows import Relation, Selection
from eps_dagster.dashboard.snapshot import inside
from eps_dagster.dashboard.visit import Context, Download, Visit
from eps_dagster.store import Manifest, Store

CHUNK_BYTES = 1 << 20
NARROW_PIXELS = 400  # what Dagster's partition pane has for a figure in a window of 1280
# Whatever else a step stores, a browser is not invited to interpret it.
_MEDIA_TYPES = {".png": "image/png", ".pdf": "application/pdf", ".json": "application/json"}


def file(visit: Visit) -> Context:
    manifest, name = visit.manifest(), visit.required("name")
    rows = Selection(visit, stored_table(visit.snapshot.store, manifest, name)).page()
    return rows | {"manifest": manifest, "name": name}


def download(visit: Visit) -> Download:
    manifest, name = visit.manifest(), visit.required("name")
    path = _object(visit.snapshot.store, manifest, name)

    is_narrowed = path.suffix == ".png" and visit.parameters.get("size") == "narrow"

    def chunks() -> Iterator[bytes]:
        with _narrow_copy(path) if is_narrowed else path.open("rb") as opened:
            while chunk := opened.read(CHUNK_BYTES):
                yield chunk

    saved_as = f"{manifest.asset}-{manifest.partition}-{Path(name).stem}{path.suffix}"
    return Download(saved_as, _MEDIA_TYPES.get(path.suffix, "application/octet-stream"), chunks)


def _narrow_copy(path: Path) -> io.BytesIO:
    with Image.open(path) as image:
        image.thumbnail((NARROW_PIXELS, image.height), Image.Resampling.LANCZOS)
        image.save(copy := io.BytesIO(), "png")
    copy.seek(0)
    return copy


def stored_table(store: Store, manifest: Manifest, name: str) -> Relation:
    path = _object(store, manifest, name)
    if manifest.files[name].rows is None:
        raise NotFound(f"{name} is not a table.")
    return Relation(read_parquet([path]), ["file_row_number"])


def _object(store: Store, manifest: Manifest, name: str) -> Path:
    if name not in manifest.files or not store.shard(manifest).path(name).is_file():
        raise NotFound(f"{manifest.asset}/{manifest.partition} has no file {name!r} in the store.")
    return inside(store, manifest.files[name].path)
