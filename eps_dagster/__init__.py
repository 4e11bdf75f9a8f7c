"""Run controlled experiments on language models, as Dagster assets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from eps_dagster.errors import EpsError, OutOfDateWarning

if TYPE_CHECKING:
    from eps_dagster.core.results import StudyResults

__all__ = ["EpsError", "OutOfDateWarning", "open_study"]


def open_study(name: str) -> StudyResults:
    """Open a study's stored results in the current workspace: tables as Arrow, states as arrays.

    Raises `EpsError` if the store has none under that name. Results that are out of date open with
    an `OutOfDateWarning`, and their `out_of_date` says why.
    """
    # Imported here, so that the engine can be used where only torch and transformers exist.
    from eps_dagster.core.results import StudyResults

    return StudyResults(name)
