"""Data sets on the Hugging Face Hub."""

import re
from collections.abc import Iterable
from pathlib import Path

from eps_dagster.errors import InputError


def dataset_commit(repository: str, revision: str | None) -> str:
    """A full commit hash needs no network."""
    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    return download_dataset(repository, revision, ["README.md"]).name


def download_dataset(repository: str, revision: str | None, patterns: Iterable[str]) -> Path:
    """The folder, named for its commit, may hold other files of the data set too."""
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            repository, repo_type="dataset", revision=revision, allow_patterns=list(patterns)
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"The data set {repository} could not be fetched from the Hugging Face Hub. Check the "
            "name and the connection; a private one needs `hf auth login`. "
            f"({str(error).strip().splitlines()[0]})"
        ) from error
    return Path(folder)
