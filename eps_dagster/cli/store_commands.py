"""The commands that look after the store, and move studies into and out of it."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def verify(
    study: Annotated[str | None, typer.Argument(help="Leave out for the whole store.")] = None,
    rebuild_judge: Annotated[
        bool,
        typer.Option("--rebuild-judge", help="First rebuild the judge's file from stored scores."),
    ] = False,
) -> None:
    """Name every missing or altered file, so that the next run rebuilds just those."""
    from eps_dagster.cli.verify import verify

    verify(study, rebuilds_judge=rebuild_judge)


@app.command()
def prune(
    yes: Annotated[bool, typer.Option("--yes", help="Remove without asking.")] = False,
    files: Annotated[bool, typer.Option("--files", help="List every file.")] = False,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also what an unfinished study might reuse.")
    ] = False,
) -> None:
    """List the files that no current result descends from, and remove them once you agree."""
    from eps_dagster.cli.prune import prune

    prune(is_confirmed=yes, with_unfinished=unfinished, lists_files=files)


@app.command()
def publish(
    study: Annotated[str, typer.Argument(help="A study file, or the name of a study.")],
    repo: Annotated[
        str | None, typer.Argument(help="On the Hub: OWNER/DATASET, or OWNER/DATASET/PREFIX.")
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Make a new data set public, or write to one that is.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the same files to this folder, and upload nothing.")
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Publish a study that is not up to date.")
    ] = False,
) -> None:
    """Upload a study, its results and its reproducibility card to a private Hub data set."""
    from eps_dagster.cli.publish import publish_study

    publish_study(study, repo, out, is_public=public, may_be_unfinished=unfinished)


@app.command("import")
def import_(
    source: Annotated[
        str, typer.Argument(help="A folder, or on the Hub OWNER/DATASET and any /PREFIX.")
    ],
    name: Annotated[
        str | None, typer.Option(help="What to call the study. One from `eps publish` has a name.")
    ] = None,
    states: Annotated[
        bool, typer.Option("--states", help="Also read vc_bank.pt, and fit the probe on it.")
    ] = False,
) -> None:
    """Make a study of what `eps publish` wrote, or of a published run. Needs no model or key."""
    from eps_dagster.cli.import_study import import_study

    import_study(source, name, with_states=states)
