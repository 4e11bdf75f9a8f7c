"""`eps import`."""

import sys
from functools import partial

from eps_dagster.cli.terminal import shown_path, visible, warn
from eps_dagster.errors import InputError
from eps_dagster.ladder.imported.importer import convert_ladder, is_ladder
from eps_dagster.patching.imported.importer import convert_patching, import_run
from eps_dagster.patching.imported.layout import STATES, locate
from eps_dagster.pipeline.study import StudyName
from eps_dagster.pipeline.study_file import from_options
from eps_dagster.settings import Settings
from eps_dagster.workspace import Workspace


class _Options(Settings):
    name: StudyName


def import_study(source: str, name: str, *, with_states: bool) -> None:
    workspace = Workspace.current()
    workspace.require_free(from_options(_Options, {"name": name}).name)
    run = locate(source, with_states=with_states)
    convert = partial(convert_patching, run, with_states=with_states)
    if is_ladder(run):
        if with_states:
            raise InputError("--states is for the probe, and a ladder has none.")
        convert = partial(convert_ladder, run)
    found = import_run(convert, name, workspace.studies_folder)
    for warning in found.warnings:
        warn(warning)
    file = shown_path(workspace.studies_folder / f"{name}.yaml")
    told = f"Imported {len(found.archive.sha256):,} files of {run.label} as {file}."
    if run.without_ladder().matching(STATES) and not is_ladder(run) and not with_states:
        told += f" {STATES} was not read: the probe needs --states."
    print(visible(told), file=sys.stderr)

    from eps_dagster.cli.run import run_study  # Dagster is slow to load, so not before bad input

    run_study(name, None, [], force=False, pilot=False, gpu_only=False)
