"""A user can act on these failures, so the command line prints them without a traceback."""

from collections.abc import Iterable
from importlib.util import find_spec


class EpsError(Exception):
    """The message names what went wrong and how to put it right."""

    exit_status = 1


class InputError(EpsError):
    """A study file, bank, model or argument cannot be used as it is."""

    exit_status = 2


class NoResults(InputError):
    def __init__(self, study: str, reference: str | None = None) -> None:
        super().__init__(f"{study} has no results yet. Start with: eps run {reference or study}")


class Halted(EpsError):
    """A gate or the budget stopped the study before it spent more."""

    exit_status = 3


class OutOfDateWarning(UserWarning):
    """A study's stored results are not what a run of its files would give."""


def first_line(error: Exception) -> str:
    """Return as much of a library's error as fits in a message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def require_extra(extra: str, modules: Iterable[str], needed_by: str) -> None:
    """Raise `InputError` unless the modules of an extra are installed. None of them is imported."""
    if not all(map(find_spec, modules)):
        raise InputError(f"{needed_by} needs an extra: pip install 'eps-dagster[{extra}]'")
