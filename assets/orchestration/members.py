"""Run the members of a file with `models` one after another, before the study across them."""

from collections.abc import Callable

from eps_dagster.core import BuildStatus, Study
from eps_dagster.errors import Halted, InputError
from eps_dagster.store import Store


def run_members(
    study: Study, store: Store, drive: Callable[[Study, bool], bool], *, is_whole: bool = True
) -> dict[str, Halted]:
    """Return what halted each member that did, by its name. The others go on.

    Args:
        drive: Runs a member, and says whether it reached its goal. It is also told whether this is
            the member's first turn: one that reads another study may need a second.
        is_whole: Says whether that goal is the whole member.
    """
    halts: dict[str, Halted] = {}

    def reaches_goal(member: Study, is_first: bool) -> bool:
        try:
            return drive(member, is_first)
        except Halted as halt:
            halts[member.name] = Halted(f"{member.name}: {halt}")
            return False

    finished = [each for each in _in_loading_order(study, store) if reaches_goal(each, True)]
    if is_whole and finished:
        # Results from when the file had one `model` stay current until a member has taken them.
        study.declare(store)
        for member in finished:
            if BuildStatus(member, store).why_study_out_of_date():
                reaches_goal(member, False)
    return halts


def unfinished(study: Study, store: Store) -> list[str]:
    """Name the members that are out of date, and that no gate has halted."""
    builds = (BuildStatus(member, store) for member in study.members.values())
    return [each.study.name for each in builds if each.why_study_out_of_date() and not each.halts()]


def _in_loading_order(study: Study, store: Store) -> list[Study]:
    """Put those with the same weights together, since a process keeps one model loaded. A model
    that cannot be found is thereby refused before any has run."""
    by_weights: dict[str, list[Study]] = {}
    for member in study.members.values():
        try:
            identity = member.pins(store).model(member.model).identity
        except InputError as error:
            raise InputError(f"{member.file.place('model')}: {error}") from error
        by_weights.setdefault(identity, []).append(member)
    return [member for alike in by_weights.values() for member in alike]
