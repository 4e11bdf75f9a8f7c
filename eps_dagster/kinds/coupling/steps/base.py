"""What the steps of a coupling study share."""

from collections.abc import Iterator
from contextlib import contextmanager

from eps_dagster.core.step import WHOLE, Read, Step
from eps_dagster.errors import InputError
from eps_dagster.kinds.coupling.design import Design

QUESTIONS = Read("coupling_questions", [WHOLE], ("questions",))
CHECKS = Read("coupling_checks", [WHOLE])  # the barrier before the model is used


class CouplingStep(Step):
    def __init__(self, design: Design) -> None:
        self.design, self.options = design, design.settings


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where the input is that a chat format or a limit refuses."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
