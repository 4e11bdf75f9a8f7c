"""`eps report`."""

import re
from pathlib import Path

from eps_dagster.cli.lineage import stored_study
from eps_dagster.cli.terminal import say, shown_path, warn
from eps_dagster.dashboard.declared import Declarations
from eps_dagster.dashboard.export import Export
from eps_dagster.dashboard.formatting import size
from eps_dagster.dashboard.pages.overview import progress
from eps_dagster.errors import InputError
from eps_dagster.workspace import Workspace

CONTENTS = ".eps-report"  # lists a report's files, so that the next one replaces those alone


def write_report(study: str, out: Path) -> None:
    workspace = Workspace.current()
    name = stored_study(workspace, study)
    export = Export(workspace, name)
    assets = progress(export.snapshot, Declarations(workspace).of(name))
    if unfinished := [row["asset"] for row in assets if row["done"] < row["total"]]:
        warn(
            f"{name} is not up to date in {', '.join(unfinished)}. The report shows what there is."
        )

    _clear(out)
    count = size_bytes = 0
    with (out / CONTENTS).open("w", encoding="utf-8", buffering=1) as contents:
        for file_name, chunks in export.files():
            print(file_name, file=contents)
            with (out / file_name).open("wb") as file:
                size_bytes += sum(map(file.write, chunks))
            count += 1
    say(f"Wrote {count:,} files, {size(size_bytes)}. Open {shown_path(out / 'index.html')}")


def _clear(out: Path) -> None:
    if (out / CONTENTS).is_file():
        for name in (out / CONTENTS).read_text(encoding="utf-8").splitlines():
            if re.fullmatch(r"\w[\w.-]*", name):
                (out / name).unlink(missing_ok=True)
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is in use and is not a report. Name a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
