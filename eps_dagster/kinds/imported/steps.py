"""These steps take their content from an archive, or analyse as much as it has."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.extend import InputError, Job, Output, Pins, Services, Shard, Step
from eps_dagster.kinds.imported.archive import Entry
from eps_dagster.kinds.imported.effects import f_cells_from_scores
from eps_dagster.kinds.patching.design import sql_variables
from eps_dagster.kinds.patching.effect_measures import SWAP
from eps_dagster.kinds.patching.samples import kept_pairs
from eps_dagster.kinds.patching.secondary.contrasts import conflict_balance
from eps_dagster.kinds.patching.secondary.groups import groups_of
from eps_dagster.kinds.patching.secondary.observed import Estimator
from eps_dagster.kinds.patching.steps import secondary, secondary_draws, stats
from eps_dagster.kinds.patching.steps.secondary_draws import unscored
from eps_dagster.store.objects import Payload, file_sha256

_NOTHING = Entry(files={}, sources=())


class FromArchive(Step):
    """This asset is converted from published files, whose hashes are in each partition's manifest.
    A partition that they do not cover is empty."""

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        entry, hashes = self._entry(partition), self.design.archive.sha256
        return {
            "source": self.design.archive.source,
            "source_files": [f"{hashes[path]}  {path}" for path in entry.sources],
            "content": sorted(stored.content for stored in entry.files.values()),
            **self.design.about(self),
        }

    def build(self, job: Job, services: Services) -> Output:
        entry, details = self._entry(job.partition), job.settings
        files = {name: self._read(entry, name) for name in entry.files}
        shown = {name: details[name] for name in ("source", "source_files", "model")}
        if isinstance(rollouts := files.get("rollouts"), pa.Table):
            shown["tokens"] = pc.sum(rollouts["n_tokens"]).as_py()
        return Output(files, shown, None if files else "it is not among the imported files")

    def _entry(self, partition: str) -> Entry:
        return self.design.archive.assets.get(self.name, {}).get(partition, _NOTHING)

    def _read(self, entry: Entry, name: str) -> Payload:
        shard, stored = Shard(self.design.folder, entry.files), entry.files[name]
        path = shard.path(name)
        if not path.is_file() or file_sha256(path) != stored.sha256:
            raise InputError(f"{path} is missing or has changed. Import the run again.")
        if stored.rows is None:
            return shard.array(name)
        # An archive keeps the columns that it was converted with, and any later ones are null.
        declared = [self.tables[name].empty_table()] if name in self.tables else []
        return pa.concat_tables([*declared, shard.table(name)], promote_options="default")


class Stats(stats.Stats):
    def build(self, job: Job, services: Services) -> Output:
        """Leave out a unit that has no row in the files: it was not run, so is not untestable."""
        output = super().build(job, services)
        if isinstance(units := output.files.get("units"), pa.Table):
            return replace(output, files={"units": units.filter(pc.field("n_pre_exclusion") > 0)})
        return output


class StatsJson(stats.StatsJson):
    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        """Leave out the defaults of generation, which say nothing of these answers."""
        own = self.options.model_dump(mode="json", include={"f_from", "measures", "stats", "probe"})
        return {**super().settings(partition, pins), "settings": own}


class DrawReads(secondary_draws.DrawReads):
    def _f_cells_without(self, left_out: set[str], job: Job, services: Services) -> pa.Table:
        """F_act is missing where answers were left out: only their states could give it anew."""

        def table(asset: str, name: str) -> pa.Table:
            whole = job.table(asset, name)
            if name == "scores":
                return unscored(whole, left_out)
            return whole.slice(0, 0) if name == "f_act" and left_out else whole

        found = f_cells_from_scores(table, services.warehouse, sql_variables(self.design))
        return found.select(self.tables["f_cells_without_cap_hits"].names)


class Secondary(secondary.Secondary):
    """Per-pair effects give length-matched verdicts, route contrasts, conflict balance, slopes over
    levels, and the nulls by donor. None of them changes a verdict."""

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {**super().settings(partition, pins), "has_draws": False}

    def build(self, job: Job, services: Services) -> Output:
        files, options = dict(super().build(job, services).files), self.options
        effects = files["pair_effects"]
        assert isinstance(effects, pa.Table)
        kept = kept_pairs(effects, options.analysis, SWAP).to_pylist()
        lanes = list(product(groups_of(self.design).conflicts, options.slots, options.arms))
        by_carrier = (cell.name for cell in self.design.cells.values() if cell.counts_carriers)
        balance = conflict_balance(lanes, kept, Estimator(options.analysis, by_carrier))
        return Output(files | {"cap_exclusion": [], "conflict_balance": list(balance)})
