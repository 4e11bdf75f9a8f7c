"""Read a study's stored results from Python."""

import traceback
import warnings
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from eps_dagster.core.findings import Sentences, state_findings
from eps_dagster.core.freshness import FreshnessCache
from eps_dagster.core.workspace import Workspace
from eps_dagster.dbt_like_sql.runner import public_models
from eps_dagster.errors import InputError, OutOfDateWarning
from eps_dagster.store import Shard


class StudyResults:
    """This reads what the store now holds for one study. It needs no study file and no model."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._workspace = Workspace.current()
        self._store = self._workspace.store
        if name not in (stored := self._store.studies()):
            names = ", ".join(stored) or "none"
            raise InputError(f"{self._store.root} has no results for {name!r}. It has: {names}.")
        self._freshness = FreshnessCache(self._workspace)
        self._warned: dict[str, str | None] = {}
        self._warn_if_out_of_date()

    @property
    def out_of_date(self) -> str | None:
        """Say why the results are out of date at this moment, or return None if they are not."""
        return self._freshness.of(self.name).reason

    @property
    def findings(self) -> Sentences:
        """Return the sentences of `eps run`, under labels such as "Found" and "Cautions"."""
        return state_findings(self._freshness.of(self.name), self._store)

    def table(self, name: str) -> pa.Table:
        """Return one of the tables of `eps sql`, such as `rollouts`, for this study alone. That of
        a file with `models` has the rows of them all, told apart by `study`."""
        views = [model.name for model in public_models(self._workspace.sql())]
        if name not in views:
            raise InputError(f"There is no table {name!r}. There are: {', '.join(sorted(views))}.")
        return self.sql(f'select * from "{name}"')

    def sql(self, query: str) -> pa.Table:
        self._warn_if_out_of_date()
        with self._workspace.connect(self._names(), only_for=query) as connection:
            return connection.sql(query).to_arrow_table()

    def context_states(self, slot: str = "ce") -> tuple[list[str], np.ndarray]:
        """Return context ids, and their states at a slot as [contexts, layers, hidden]. At `span`
        or `last:K`, which the study must list, that is the mean over the slot's tokens."""
        ids, arrays = [], []
        for shard in self._shards("states"):
            found = [(i, row) for i, row in enumerate(shard.rows("slots")) if row["slot"] == slot]
            ids += [row["context_id"] for _, row in found]
            arrays += [shard.array("states", [index for index, _ in found])] if found else []
        if not arrays:
            raise InputError(f"{self.name} has no context states at the slot {slot!r}.")
        return ids, np.concatenate(arrays)

    def answer_states(self, rollout_ids: list[str]) -> np.ndarray:
        """Return each answer's mean state, in the order given, as [rollouts, layers, hidden]. An
        empty answer has none, and gets NaN."""
        states, wanted = {}, set(rollout_ids)
        for shard in self._shards("answer_states"):
            for index, row in enumerate(shard.rows("rollouts", ["rollout_id", "n_tokens"])):
                if row["rollout_id"] in wanted:
                    state = shard.array("answer_states", [index])[0]
                    states[row["rollout_id"]] = state if row["n_tokens"] else state * np.nan
        if unknown := wanted - states.keys():
            raise InputError(f"{self.name} has no rollout {min(unknown)!r}.")
        return np.array([states[rollout_id] for rollout_id in rollout_ids])

    def _names(self) -> list[str]:
        study = self._freshness.of(self.name).study
        return [self.name, *(each.name for each in (study.members.values() if study else ()))]

    def _shards(self, file: str) -> list[Shard]:
        if members := self._names()[1:]:
            raise InputError(f"States are one model's. Open one of these: {', '.join(members)}.")
        self._warn_if_out_of_date()
        manifests = self._store.all_current(self.name)
        return [self._store.shard(manifest) for manifest in manifests if file in manifest.files]

    def _warn_if_out_of_date(self) -> None:
        """Warn once for each reason: a notebook may keep this object across edits and runs."""
        for name in self._names():
            message = self._freshness.of(name).message
            if message and message != self._warned.get(name):
                warnings.warn(message, OutOfDateWarning, stacklevel=_callers_level())
            self._warned[name] = message


def _callers_level() -> int:
    """Find the first frame outside this package, so that the warning names the user's line."""
    package = str(Path(__file__).parents[1])
    frames = reversed(traceback.extract_stack()[:-1])
    return 1 + sum(1 for _ in takewhile(lambda each: each.filename.startswith(package), frames))
