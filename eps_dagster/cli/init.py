"""`eps init`."""

from collections.abc import Sequence
from pathlib import Path

from eps_dagster.cli.terminal import print_table, say, shown_path
from eps_dagster.errors import InputError
from eps_dagster.pipeline.study_file import StudyFile
from eps_dagster.workspace import PRESETS, Workspace, load_study, study_files


def list_presets() -> None:
    rows = [(path.stem, StudyFile(path).values["description"]) for path in study_files(PRESETS)]
    print_table(["preset", "what it is"], rows)
    say("\nCopy one with: eps init PRESET")


def copy_preset(name: str) -> None:
    presets = {path.stem: path for path in study_files(PRESETS)}
    if name not in presets:
        raise InputError(f"There is no preset {name!r}. There are: {', '.join(presets)}.")
    workspace = Workspace.current()
    folder, _ = workspace.studies_folder, workspace.store  # which refuses a newer format
    # Presets share a bank. Where a study already uses the copy, its edits are meant for both.
    others = (path for path in presets.values() if path != presets[name])
    in_use = {file for path in others if (folder / path.name).exists() for file in _files(path)}
    copies, kept = {}, []
    for source in _files(presets[name]):
        target, data = folder / source.relative_to(PRESETS), source.read_bytes()
        if not target.exists() or target.read_bytes() == data:
            copies[target] = data
        elif source in in_use:
            kept.append(target)
        else:
            raise InputError(
                f"{shown_path(target)} exists and has been edited. Move it away first."
            )
    for target, data in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        say(f"Wrote {shown_path(target)}")
    for target in kept:
        say(f"Kept your edits to {shown_path(target)}, which another study shares")
    say(f"Edit them, then: eps plan {name}")


def _files(preset: Path) -> Sequence[Path]:
    return load_study(preset).source_files()
