"""Link stored weights into model folders, and provide the folders in which builds work."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eps_dagster.extend import Job, digest
from eps_dagster.store.locks import exclusive_lock

# Whichever of these a stage has make up its folder. The small ones are the tokenizer's.
SMALL_FILES = (
    *("config.json", "generation_config.json", "adapter_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
    *("special_tokens_map.json", "added_tokens.json"),
    *("tokenizer.model", "vocab.json", "merges.txt"),
)


def linked_folder(job: Job, asset: str, weights: str, folder: Path) -> Path:
    """Link the files of the one partition of `asset` that the job reads into `folder`."""
    (shard,) = job.shards(asset, weights).values()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in shard.files:
        (folder / name).symlink_to(shard.path(name).absolute())
    return folder


@contextmanager
def work_folder(job: Job, *recipe: object, resume: bool = False) -> Iterator[Path]:
    """The same inputs and `recipe` get the same folder, one build at a time. It is removed when
    the block ends; with `resume`, only if it ends well."""
    key = f"coupling-{digest(job.partition, job.contents(), recipe)[:24]}"
    folder = job.store.work_folder(key).absolute()
    with exclusive_lock(job.store, key):  # another study may have the same recipe
        if not resume:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        is_over = not resume
        try:
            yield folder
            is_over = True
        finally:
            if is_over:
                shutil.rmtree(folder)
