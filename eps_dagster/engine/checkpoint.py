"""Resolve a Hub id or a folder to exact files, and a digest that changes whenever they do."""

import hashlib
import json
import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from eps_dagster.engine.quantisation import (
    quantisation_options,
    read_json_mapping,
    require_known_format,
)
from eps_dagster.errors import InputError, first_line
from eps_dagster.hashing import digest

# Top-level files only: repositories keep ONNX and other copies of the weights in subfolders.
_SMALL_FILES = ("*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken")
_SAFETENSORS = ("model*.safetensors", "adapter_model.safetensors")
_PICKLES = ("pytorch_model*.bin", "adapter_model.bin")
MAX_HASHING_THREADS = 16


@dataclass(frozen=True)
class Checkpoint:
    source: str
    commit: str | None  # None for a folder
    digest: str

    def folder(self, *, weights: bool) -> Path:
        """Return the folder after any download. Without `weights`, fetch only the small files.

        Raise `InputError` before the weights are fetched, if those show that they are of no use.
        """
        folder = _small_files(self.source, self.commit) if self.commit else Path(self.source)
        if not folder.is_dir():
            raise InputError(f"The model folder {self.source} does not exist.")
        require_known_format(folder, self.source)
        if weights and self.commit:
            quantisation_options(folder, self.source)
            for patterns in (_SAFETENSORS, _PICKLES):
                _download(
                    self.source, self.commit, patterns, with_bars=not _files(folder, patterns)
                )
                if _files(folder, patterns):
                    break
        return folder

    def local_json(self, name: str) -> dict[str, Any]:
        """Read a small file without the network. It is empty if this machine has no sound copy."""
        if not self.commit:
            return read_json_mapping(Path(self.source, name))
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.source, name, revision=self.commit)
        return read_json_mapping(Path(cached)) if isinstance(cached, str) else {}

    def local_text_config(self) -> dict[str, Any]:
        """Return `config.json`, with the keys of a multimodal model's text part on top."""
        config = self.local_json("config.json")
        return config | (config.get("text_config") or {})


def resolve_commit(repository: str, revision: str | None) -> Checkpoint:
    """A full commit hash needs no network."""
    if not (revision and re.fullmatch("[0-9a-f]{40}", revision)):
        revision = _download(repository, revision, _SMALL_FILES).name
    return Checkpoint(repository, revision, revision)


def resolve_folder(folder: Path, memo: Path) -> Checkpoint:
    """Hashing weights takes a minute, so the folder `memo` keeps each hash by its file's stamps."""
    files = _files(folder, (*_SMALL_FILES, *_SAFETENSORS, *_PICKLES))
    if not {"config.json", "adapter_config.json"} & {path.name for path in files}:
        raise InputError(f"{folder} has no config.json. Give the folder that a model was saved in.")
    with ThreadPool(min(len(files), MAX_HASHING_THREADS)) as threads:  # which Ctrl-C need not await
        hashes = dict(threads.map(lambda path: (path.name, file_hash(path, memo)), files, 1))
    return Checkpoint(str(folder), None, digest(hashes))


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def file_hash(path: Path, memo: Path) -> str:
    # A copy can preserve the time of modification, but not that of the inode's change.
    stat = path.stat()
    note = memo / digest(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    try:
        return json.loads(note.read_bytes())
    except (FileNotFoundError, ValueError):
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        memo.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(found))
        return found


@cache
def _small_files(repository: str, commit: str) -> Path:
    return _download(repository, commit, _SMALL_FILES)


def _download(
    repository: str, revision: str | None, patterns: tuple[str, ...], *, with_bars: bool = False
) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with nullcontext() if with_bars else disable_progress_bars():
            folder = snapshot_download(
                repository, revision=revision, allow_patterns=list(patterns), ignore_patterns="*/*"
            )
        return Path(folder)
    except (OSError, ValueError) as error:
        named = f"{repository} at {revision}" if revision else repository
        raise InputError(
            f"{named} is no folder, and could not be fetched from the Hugging Face Hub. Check the "
            f"name and the connection; a gated model needs `hf auth login`. ({first_line(error)})"
        ) from error
