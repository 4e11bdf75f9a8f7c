"""Convert a published run, and put it in the workspace as a study: whole, or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from eps_dagster.core.kind import Imported
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.errors import InputError
from eps_dagster.kinds.imported.answers import add_rollouts, read_shards
from eps_dagster.kinds.imported.archive import INDEX, Archive, ArchivedCell, Converted
from eps_dagster.kinds.imported.bank_tables import add_bank
from eps_dagster.kinds.imported.catalogue import Catalogue
from eps_dagster.kinds.imported.effects import (
    add_pair_tables,
    disagreements,
    f_cells_from_scores,
    read_pair_tables,
)
from eps_dagster.kinds.imported.layout import BANK, SCORES, SHARDS, STATES, TABLES, Run, locate
from eps_dagster.kinds.imported.reader import Reader
from eps_dagster.kinds.imported.records import Effect, PatchedLine
from eps_dagster.kinds.imported.scores import add_scores, left_out
from eps_dagster.kinds.imported.settings import OPEN_CELL_SETTINGS
from eps_dagster.kinds.imported.states import add_states
from eps_dagster.kinds.patching.arms import SLOTS
from eps_dagster.kinds.patching.bank.published import read_published_bank
from eps_dagster.kinds.patching.settings import CellSettings, MeasureSettings

UNNAMED_MODEL = "unnamed model"  # the per-pair tables do not say
Tables = Mapping[str, Mapping[str, pa.Schema]]  # by asset


@dataclass(frozen=True)
class Conversion:
    kind: str
    archive: Archive
    settings: dict[str, Any]  # of the study file
    warnings: list[str]


def import_run(convert: Callable[[Path], Conversion], target: Path, run: Run) -> Imported:
    """Writes `NAME/`, and then `NAME.yaml`. The caller has made sure that the name is free."""
    studies, name = target.parent, target.stem
    studies.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import-", dir=studies) as scratch:
        folder, file = Path(scratch, name), Path(scratch, f"{name}.yaml")
        folder.mkdir()
        found = convert(folder)
        (folder / INDEX).write_text(found.archive.model_dump_json(), encoding="utf-8")
        study = {"kind": found.kind, "name": name, "files": name, "estimators": "published"}
        study |= found.settings
        text = yaml.safe_dump(study, sort_keys=False, default_flow_style=None, width=100)
        file.write_text(text, encoding="utf-8")
        folder.rename(studies / name)  # fails if another import has got there first
        file.rename(studies / file.name)
    return Imported(f"{len(found.archive.sha256):,} files of {run.label}", found.warnings)


def import_patching(tables: Tables, source: str, file: Path, with_states: bool) -> Imported | None:
    run = locate(source, with_states=with_states)
    found = import_run(partial(convert_patching, tables, run, with_states=with_states), file, run)
    is_unread = run.without_ladder().matching(STATES) and not with_states
    remark = f" {STATES} was not read: the probe needs --states."
    return found._replace(remark=remark) if is_unread else found


def convert_patching(
    schemas: Tables, located: Run, folder: Path, *, with_states: bool
) -> Conversion:
    reader = Reader(located.without_ladder())
    run, out, warnings = reader.run, Converted(folder, schemas), []
    bank_file, states_file = run.single(BANK), with_states and run.single(STATES)
    if with_states and not (bank_file and states_file):
        raise InputError(f"--states needs {STATES} and {BANK}, and {run.label} lacks one.")
    bank = read_published_bank(reader.open(bank_file)) if bank_file else None
    tables, shards = read_pair_tables(reader), read_shards(reader)
    patched: list[PatchedLine] = [*shards.grid.values(), *tables.effects]
    rows = [*tables.anchors, *patched, *shards.stage2.values()]
    catalogue = Catalogue(bank, rows)

    add_pair_tables(out, tables, catalogue)
    rollouts = add_rollouts(out, shards, catalogue)
    if unused := len(shards.anchors) - len(rollouts["anchors"]):
        warnings.append(f"{unused:,} anchors belong to no pair, and were left out.")
    if orphans := add_scores(out, reader, shards, rollouts, catalogue):
        warnings.append(left_out(orphans))
    slots = [slot for slot in SLOTS if any(row.slot == slot for row in patched)]
    named_by = [bank_file] if bank_file else [row.source_file for row in tables.anchors[:1]]
    add_bank(out, catalogue, patched, slots, named_by)
    f_from = _choose_f(out, run, warnings)
    if bank and bank_file:
        shutil.copyfile(run.root / bank_file, folder / BANK)
        if states_file:
            add_states(out, reader.open(states_file), states_file, bank)

    settings = {
        "description": f"Imported from {run.label}.",
        "model": {"id": (bank and bank.model_id) or UNNAMED_MODEL},
        "slots": slots,
        "f_from": f_from,
        "cells": {
            name: options.model_dump(include=OPEN_CELL_SETTINGS, exclude_defaults=True)
            | {"family": _family(name, tables.effects) or options.family}
            for name, options in catalogue.cells.items()
        },
    }
    archive = Archive(
        source=run.label, sha256=reader.hashes, cells=_cells(catalogue), assets=dict(out.write())
    )
    return Conversion("imported", archive, settings, warnings)


def _choose_f(out: Converted, run: Run, warnings: list[str]) -> str:
    """Scores allow more to be worked out again, but only if they give the published tables."""
    published = out.table("f_cells", "f_cells")
    if not all(out.table(asset, "scores").num_rows for asset in ("anchor_scores", "judge_scores")):
        if published.num_rows:
            return "tables"
        raw = (patterns[stage] for patterns in (SHARDS, SCORES) for stage in ("anchors", "grid"))
        raise InputError(
            f"{run.label} holds no run to import. That takes either {', '.join(TABLES)}, or "
            f"{', '.join(raw)}. On the Hub, end the address with the run's prefix."
        )
    variables = {"coherence_above": MeasureSettings().coherence_above}
    if published.num_rows and (
        differing := disagreements(
            published, f_cells_from_scores(out.table, Warehouse(), variables)
        )
    ):
        warnings.append(
            f"The scores do not give the F of the per-pair tables in {len(differing):,} rows, such "
            f"as {differing[0]}. The study uses the tables; for the scores, set `f_from: scores`."
        )
        return "tables"
    return "scores"


def _family(cell: str, effects: Sequence[Effect]) -> str | None:
    return next((row.family for row in effects if row.cell == cell and row.family), None)


def _cells(catalogue: Catalogue) -> dict[str, ArchivedCell]:
    return {
        name: ArchivedCell(
            fixed=CellSettings(**options.model_dump(include={"contexts_from", "rubric"})),
            pairs=tuple((*p.values, p.carrier) for p in catalogue.pairs.values() if p.cell == name),
        )
        for name, options in catalogue.cells.items()
    }
