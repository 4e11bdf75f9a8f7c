"""Convert a published run, and put it in the workspace as a study: whole, or not at all."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml

from eps_dagster.core.kind import Imported
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.extend import InputError, Row
from eps_dagster.kinds.imported.answers import add_rollouts, read_shards
from eps_dagster.kinds.imported.archive import Converted, Schemas
from eps_dagster.kinds.imported.bank_tables import add_bank
from eps_dagster.kinds.imported.catalogue import Catalogue
from eps_dagster.kinds.imported.effects import (
    add_pair_tables,
    disagreements,
    f_cells_from_scores,
    read_pair_tables,
)
from eps_dagster.kinds.imported.layout import BANK, SCORES, SHARDS, STATES, TABLES, Run, locate
from eps_dagster.kinds.imported.records import PatchedLine
from eps_dagster.kinds.imported.scores import add_scores
from eps_dagster.kinds.imported.settings import OPEN_CELL_SETTINGS
from eps_dagster.kinds.imported.states import add_states
from eps_dagster.kinds.patching.arms import SLOTS
from eps_dagster.kinds.patching.bank.published import read_published_bank
from eps_dagster.kinds.patching.settings import MeasureSettings

UNNAMED_MODEL = "unnamed model"  # the per-pair tables do not say
Converter = Callable[[Converted, Run], Row]  # returns what it knows of the study file


def import_run(kind: str, convert: Converter, schemas: Schemas, run: Run, target: Path) -> Imported:
    """Write `NAME/`, and then `NAME.yaml`. The caller has made sure that the name is free."""
    studies, name = target.parent, target.stem
    studies.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import-", dir=studies) as scratch:
        folder, file = Path(scratch, name), Path(scratch, f"{name}.yaml")
        folder.mkdir()
        out = Converted(folder, schemas)
        study: Row = {"kind": kind, "name": name, "files": name, "estimators": "published"}
        study |= {"description": f"Imported from {run.label}.", "model": {"id": UNNAMED_MODEL}}
        study |= convert(out, run)
        out.write(run)
        text = yaml.safe_dump(study, sort_keys=False, default_flow_style=None, width=100)
        file.write_text(text, encoding="utf-8")
        folder.rename(studies / name)  # fails if another import has got there first
        file.rename(studies / file.name)
    return Imported(f"{len(run.hashes):,} files of {run.label}", out.warnings)


def import_patching(schemas: Schemas, source: str, file: Path, with_states: bool) -> Imported:
    run = locate(source, with_states=with_states).without_ladder()
    found = import_run("imported", partial(_convert, with_states=with_states), schemas, run, file)
    if run.matching(STATES) and not with_states:
        return found._replace(remark=f" {STATES} was not read: the probe needs --states.")
    return found


def _convert(out: Converted, run: Run, *, with_states: bool) -> Row:
    bank_file, states_file = run.single(BANK), with_states and run.single(STATES)
    if with_states and not (bank_file and states_file):
        raise InputError(f"--states needs {STATES} and {BANK}, and {run.label} lacks one.")
    bank = read_published_bank(run.open(bank_file)) if bank_file else None
    (anchors, effects), shards = read_pair_tables(run), read_shards(run)
    patched: list[PatchedLine] = [*shards.grid.values(), *effects]
    catalogue = Catalogue(bank, [*anchors, *patched, *shards.stage2.values()])

    add_pair_tables(out, anchors, effects, catalogue)
    add_scores(out, run, shards, add_rollouts(out, shards, catalogue), catalogue)
    slots = [slot for slot in SLOTS if any(row.slot == slot for row in patched)]
    named_by = [bank_file] if bank_file else [row.source_file for row in anchors[:1]]
    add_bank(out, catalogue, patched, slots, named_by)
    f_from = _choose_f(out, run)
    if bank and bank_file:
        shutil.copyfile(run.root / bank_file, out.folder / BANK)
        if states_file:
            add_states(out, run.open(states_file), states_file, bank)

    families = {row.cell: row.family for row in reversed(effects) if row.family}  # the first wins
    return {
        "model": {"id": (bank and bank.model_id) or UNNAMED_MODEL},
        "slots": slots,
        "f_from": f_from,
        "cells": {
            name: options.model_dump(include=OPEN_CELL_SETTINGS, exclude_defaults=True)
            | {"family": families.get(name, options.family)}
            for name, options in catalogue.cells.items()
        },
    }


def _choose_f(out: Converted, run: Run) -> str:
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
    if not published.num_rows:
        return "scores"
    variables = {"coherence_above": MeasureSettings().coherence_above}
    ours = f_cells_from_scores(out.table, Warehouse(), variables)
    if differing := disagreements(published, ours):
        out.warnings.append(
            f"The scores do not give the F of the per-pair tables in {len(differing):,} rows, such "
            f"as {differing[0]}. The study uses the tables; for the scores, set `f_from: scores`."
        )
    return "tables" if differing else "scores"
