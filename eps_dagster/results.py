"""A study's stored results, from Python."""

import numpy as np
import pyarrow as pa

from dbt_like_sql.project import load_project
from dbt_like_sql.runner import public_models
from eps_dagster.errors import InputError
from eps_dagster.store.shard import Shard
from eps_dagster.workspace import Workspace


class StudyResults:
    """What the store now holds for one study. It needs neither the study file nor the model."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._workspace = Workspace.current()
        self._store = self._workspace.store
        if name not in (stored := self._store.studies()):
            held = ", ".join(stored) or "none"
            raise InputError(f"{self._store.root} has no results for {name!r}. It has: {held}.")

    def table(self, name: str) -> pa.Table:
        """One of the tables of `eps sql`, such as `units` or `rollouts`, for this study alone."""
        views = [model.name for model in public_models(load_project())]
        if name not in views:
            raise InputError(f"There is no table {name!r}. There are: {', '.join(sorted(views))}.")
        return self.sql(f'select * from "{name}"')

    def sql(self, query: str) -> pa.Table:
        with self._workspace.connect([self.name]) as connection:
            return connection.sql(query).to_arrow_table()

    def context_states(self, slot: str = "ce") -> tuple[list[str], np.ndarray]:
        """Context ids, and their states at `ce` or `pe` as [contexts, layers, hidden]."""
        ids, arrays = [], []
        for shard in self._shards("vc_bank", "states"):
            found = [(i, row) for i, row in enumerate(shard.rows("slots")) if row["slot"] == slot]
            ids += [row["context_id"] for _, row in found]
            arrays += [shard.array("states", [index for index, _ in found])] if found else []
        if not arrays:
            raise InputError(f"{self.name} has no context states at the slot {slot!r}.")
        return ids, np.concatenate(arrays)

    def answer_states(self, rollout_ids: list[str]) -> np.ndarray:
        """Each answer's mean state, in the order given, as [rollouts, layers, hidden]. An empty
        answer has none, and gets NaN."""
        states, wanted = {}, set(rollout_ids)
        for shard in self._shards("*", "answer_states"):
            for index, row in enumerate(shard.rows("rollouts", ["rollout_id", "n_tokens"])):
                if row["rollout_id"] in wanted:
                    state = shard.array("answer_states", [index])[0]
                    states[row["rollout_id"]] = state if row["n_tokens"] else state * np.nan
        if unknown := wanted - states.keys():
            raise InputError(f"{self.name} has no rollout {min(unknown)!r}.")
        return np.array([states[rollout_id] for rollout_id in rollout_ids])

    def _shards(self, asset: str, file: str) -> list[Shard]:
        manifests = self._store.all_current(self.name, asset)
        return [self._store.shard(manifest) for manifest in manifests if file in manifest.files]
