"""Resolve a study's model settings to exact weights."""

import datetime
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from eps_dagster.engine.chat import RENDERING_VERSION, ChatFormat
from eps_dagster.engine.checkpoint import Checkpoint, file_hash, resolve_commit, resolve_folder
from eps_dagster.engine.model_facts import ModelFacts, read_model_facts
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inputs.dtypes import (
    GPU_DTYPE,
    Dtype,
    PinnedDtypes,
    Role,
    Weights,
    guessed_dtype,
    model_identity,
)
from eps_dagster.inputs.known_faults import FAULTY_VERSION, known_fault
from eps_dagster.judge.settings import LocalSettings
from eps_dagster.settings import Settings, without_folders
from eps_dagster.store import Manifest, Store


class ModelSettings(Settings):
    id: str = Field(min_length=1, description="A Hub id, or a folder relative to the study file.")
    revision: str | None = Field(None, description="Resolved to a commit once, and then pinned.")
    adapter: str | None = Field(None, description="A LoRA adapter: a Hub id or a folder.")
    adapter_revision: str | None = None
    dtype: Dtype = Field(
        "auto", description="`auto` is float32 on a CPU, else bfloat16; then pinned."
    )
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    path: Literal["auto", "general"] = Field("auto", description="`general` is plain and slow.")
    max_rows: int | None = Field(None, ge=1, description="Rollouts decoded at once, at most.")
    template_kwargs: dict[str, Any] = Field(default_factory=dict)
    system: Literal["keep", "fold"] = Field("keep", description="`fold` moves it to a user turn.")
    date: datetime.date = Field(datetime.date(2026, 1, 1), description="For templates that ask.")

    @property
    def name(self) -> str:
        return without_folders(self.id)

    @property
    def adapter_name(self) -> str | None:
        return self.adapter and without_folders(self.adapter)

    @property
    def thinks(self) -> bool:
        return bool(self.template_kwargs.get("enable_thinking"))

    @field_validator("template_kwargs")
    @classmethod
    def _typed(cls, kwargs: dict[str, Any]) -> dict[str, Any]:
        # A study file's scalars arrive as text, and the text "false" is true in a template.
        return {key: _as_scalar(value) for key, value in kwargs.items()}


def judge_model(judge: LocalSettings) -> ModelSettings:
    loading = judge.model_dump(include={"revision", "dtype", "device"})
    return ModelSettings(id=judge.model, **loading)


class SamplingSettings(Settings):
    temperature: float = Field(1.0, ge=0, description="0 is greedy.")
    max_new_tokens: int = Field(4096, ge=1, description="One cap for every stage and arm.")
    seed: int = 42


def _as_scalar(value: Any) -> Any:
    if isinstance(value, str) and (value.isdecimal() or value.lower() in ("true", "false")):
        return int(value) if value.isdecimal() else json.loads(value.lower())
    return value


@dataclass(frozen=True)
class Model:
    """This holds a model's settings, with names resolved to exact files and `auto` to a dtype."""

    settings: ModelSettings
    checkpoint: Checkpoint
    adapter: Checkpoint | None

    @property
    def weights(self) -> Weights:
        return self.checkpoint.digest, self.adapter.digest if self.adapter else None

    def in_dtype(self, dtype: Dtype) -> "Model":
        return replace(self, settings=self.settings.model_copy(update={"dtype": dtype}))

    @property
    def identity(self) -> str:
        """Hash all that turns token ids into states. The device is not part of it."""
        return model_identity(self.weights, self.settings.dtype)

    @property
    def path_setting(self) -> dict[str, str]:
        """Return what a step that runs the engine adds to its settings, so that a cross-check on
        the general path computes results of its own. The default path adds nothing."""
        return {} if self.settings.path == "auto" else {"path": self.settings.path}

    @property
    def engine_identity(self) -> str:
        """Return the key for reusing rows: `identity`, and the path if it is not the default."""
        return "-".join([self.identity, *self.path_setting.values()])

    @property
    def readout_settings(self) -> dict[str, str]:
        """Return the settings of a step that reads probabilities. In half precision, `logits` keeps
        them apart from stored ones that came from rounded logits."""
        logits = {} if self.settings.dtype == "float32" else {"logits": "float32"}
        return {"model": self.identity, **self.path_setting, **logits}

    @property
    def readout_identity(self) -> str:
        """Return the key for reusing probabilities."""
        return "-".join(self.readout_settings.values())

    @property
    def chat_identity(self) -> str:
        """Hash all that turns a conversation into token ids."""
        rendering = {"template_kwargs", "system", "date"}
        options = self.settings.model_dump(mode="json", include=rendering)
        return digest(self.weights, options, RENDERING_VERSION)

    def load_chat(self) -> ChatFormat:
        return ChatFormat.load(
            self.checkpoint.folder(weights=False),
            self.adapter.folder(weights=False) if self.adapter else None,
            template_kwargs=self.settings.template_kwargs,
            fold_system=self.settings.system == "fold",
            date=self.settings.date,
        )

    def facts(self, chat: ChatFormat) -> ModelFacts:
        return read_model_facts(self.checkpoint.folder(weights=False), chat)

    def record(self) -> dict[str, str | None]:
        return {
            "model": self.settings.name,
            "revision": self.checkpoint.commit or self.checkpoint.digest,
            "adapter": self.settings.adapter_name,
        }


def find_checkpoint(
    base: Path,
    name: str,
    revision: str | None,
    of_folder: Callable[[Path], Checkpoint],
    pinned: Any = None,
) -> Checkpoint:
    folder = (base / Path(name).expanduser()).resolve()
    if folder.is_dir():
        if revision:
            raise InputError(f"{folder} is a folder, and has no revisions. Remove `revision`.")
        return of_folder(folder)
    if pinned:
        return Checkpoint(**pinned)
    if name.startswith((".", "/", "~")):
        raise InputError(f"The model folder {folder} does not exist.")
    return resolve_commit(name, revision)


class Pins:
    """A study's Hub revisions are resolved once and then pinned, so that a push cannot split the
    study. A folder is hashed anew, unless it is gone, as in a copied store."""

    def __init__(self, store: Store, study: str, base: Path, *, persist: bool = True) -> None:
        self.store, self._study, self._base, self._persist = store, study, base, persist
        self._resolved: dict[str, Checkpoint] = {}
        self._data: dict[str, str] = {}
        self._dtypes = PinnedDtypes(store, study)
        self._asked_for: dict[tuple[Weights, Dtype], Model] = {}

    def model(self, settings: ModelSettings, role: Role = "model") -> Model:
        """Until `pin_dtype` has settled it, `auto` stands for what this machine would choose."""
        model = self._files(settings)
        if settings.dtype == "auto":
            pinned = self._dtypes.find(role, settings.id, model.weights)
            model = model.in_dtype(pinned or guessed_dtype(settings.device))
        self._asked_for[model.weights, model.settings.dtype] = model
        return model

    def why_unsound(self, manifest: Manifest) -> str | None:
        """Name a known fault of stored results. Their model must have been asked for."""
        ran = manifest.recipe.settings.get("model")
        if ran and manifest.origin.packages.get("eps-dagster") == FAULTY_VERSION:
            for model in self._asked_for.values():
                if ran in (model.identity, model.engine_identity):
                    return known_fault(manifest, model.checkpoint, model.adapter)
        return None

    def pin_dtype(self, settings: ModelSettings, role: Role, default: Dtype) -> Dtype:
        return self._dtypes.pin(role, settings.id, self._files(settings).weights, default)

    def _files(self, settings: ModelSettings) -> Model:
        checkpoint = self.checkpoint(settings.id, settings.revision)
        adapter = settings.adapter and self.checkpoint(settings.adapter, settings.adapter_revision)
        return Model(settings, checkpoint, adapter or None)

    def checkpoint(self, name: str, revision: str | None) -> Checkpoint:
        key = f"{name}@{revision or ''}"
        if key not in self._resolved:
            pinned = self.store.read_note(self._study, "models") or {}
            hashed = partial(resolve_folder, memo=self.store.hashes_folder)
            self._resolved[key] = find_checkpoint(
                self._base, name, revision, hashed, pinned.get(key)
            )
            if self._persist:
                pinned[key] = asdict(self._resolved[key])
                self.store.write_note(self._study, "models", pinned)
        return self._resolved[key]

    def data_commit(self, name: str, resolve: Callable[[], str]) -> str:
        """Return the commit of a data set, as it was first resolved."""
        if name not in self._data:
            pinned = self.store.read_note(self._study, "data") or {}
            self._data[name] = pinned.get(name) or resolve()
            if self._persist:
                self.store.write_note(self._study, "data", pinned | {name: self._data[name]})
        return self._data[name]

    def file_hash(self, path: Path) -> str:
        return file_hash(path.resolve(), self.store.hashes_folder)


class Unpinned(Pins):
    """Imported results use this, since their model is only a label and is never looked up."""

    def model(self, settings: ModelSettings, role: Role = "model") -> Model:
        model = self._files(settings)
        return model.in_dtype(GPU_DTYPE) if settings.dtype == "auto" else model

    def checkpoint(self, name: str, revision: str | None) -> Checkpoint:
        return Checkpoint(name, None, revision or "not recorded")
