"""The commands that look after the store, and move studies into and out of it."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command("import")
def import_(
    source: Annotated[str, typer.Argument(help="A folder, or hf://datasets/OWNER/DATASET/PREFIX.")],
    name: Annotated[str, typer.Option(help="What to call the study.")],
    states: Annotated[
        bool, typer.Option("--states", help="Also read vc_bank.pt, and fit the probe on it.")
    ] = False,
) -> None:
    """Make a study of a published run's files, and analyse it. Needs no model, GPU or key."""
    from eps_dagster.cli.import_study import import_study

    import_study(source, name, with_states=states)
