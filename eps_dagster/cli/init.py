"""`eps init`."""

from eps_dagster.cli.terminal import print_table, say, shown_path
from eps_dagster.errors import InputError
from eps_dagster.pipeline.study_file import StudyFile
from eps_dagster.workspace import PRESETS, Workspace, study_files


def list_presets() -> None:
    rows = [(path.stem, StudyFile(path).values["description"]) for path in study_files(PRESETS)]
    print_table(["preset", "what it is"], rows)
    say("\nCopy one with: eps init PRESET")


def copy_preset(name: str) -> None:
    presets = {path.stem: path for path in study_files(PRESETS)}
    if name not in presets:
        raise InputError(f"There is no preset {name!r}. There are: {', '.join(presets)}.")
    folder = Workspace.current().studies_folder
    sources = [presets[name], PRESETS / StudyFile(presets[name]).values["bank"]]
    copies = {folder / source.relative_to(PRESETS): source.read_bytes() for source in sources}
    for target, data in copies.items():
        if target.exists() and target.read_bytes() != data:
            raise InputError(
                f"{shown_path(target)} exists and has been edited. Move it away first."
            )
    for target, data in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        say(f"Wrote {shown_path(target)}")
    say(f"Edit them, then: eps plan {name}")
