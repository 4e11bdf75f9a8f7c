"""Load a model for a notebook as a study would, but pin nothing and write nothing."""

import warnings
from pathlib import Path
from typing import Any

from eps_dagster.api.model import LoadedModel, free_memory
from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.errors import InputError
from eps_dagster.inference.model_host import ModelHost
from eps_dagster.inputs.dtypes import guessed_dtype
from eps_dagster.inputs.models import Model, ModelSettings, find_checkpoint
from eps_dagster.inputs.study_file import from_options


def load(keys: dict[str, Any]) -> LoadedModel:
    if unknown := keys.keys() - ModelSettings.model_fields.keys():
        known = ", ".join(ModelSettings.model_fields)
        raise InputError(f"A model has no setting `{min(unknown)}`. There are: {known}.")
    texts = {key: str(value) for key, value in keys.items() if isinstance(value, Path)}
    settings = from_options(ModelSettings, keys | texts, prefix="")
    adapter = settings.adapter and _checkpoint(settings.adapter, settings.adapter_revision)
    model = Model(settings, _checkpoint(settings.id, settings.revision), adapter or None)
    if settings.dtype == "auto":
        model = model.in_dtype(guessed_dtype(settings.device))
    chat = model.load_chat()
    stop_ids = model.facts(chat).stop_token_ids
    free_memory()
    engine = ModelHost().engine(model)
    if settings.path == "auto" and (note := engine.describe().get("note")):
        warnings.warn(f"{settings.name}: {note}.", stacklevel=3)
    return LoadedModel(engine, chat, stop_ids, settings.max_rows)


def _checkpoint(name: str, revision: str | None) -> Checkpoint:
    # A folder's files are not hashed, since no result is kept.
    return find_checkpoint(Path(), name, revision, lambda at: Checkpoint(str(at), None, ""))
