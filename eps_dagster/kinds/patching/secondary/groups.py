"""Find the cells that are read together: a route's variants, a series of levels, the conflicts."""

from collections import defaultdict
from typing import NamedTuple

from eps_dagster.kinds.patching.design import Design, measured_cells


class Route(NamedTuple):
    name: str
    reference: str
    variants: list[str]


class Series(NamedTuple):
    name: str
    levels: dict[str, int]  # by cell, the base first


class Groups(NamedTuple):
    """Cells go by name, in the bank's order. No control cell is in any group."""

    routes: list[Route]
    series: list[Series]
    conflicts: list[str]

    def as_json(self) -> dict[str, object]:
        return {
            "routes": [route._asdict() for route in self.routes],
            "series": [series._asdict() for series in self.series],
            "conflicts": self.conflicts,
        }


def groups_of(design: Design) -> Groups:
    cells = measured_cells(design)
    conflicts = [c.name for c in cells if design.cells[c.owner].settings.rubric == "conflict"]
    return Groups(_routes(design), _series(design), conflicts)


def _routes(design: Design) -> list[Route]:
    """A route's reference is its first cell that varies no other."""
    members = defaultdict(list)
    for cell in sorted(measured_cells(design), key=lambda cell: cell.settings.base is not None):
        if cell.route is not None and cell.settings.level is None:
            members[cell.route].append(cell.name)
    return [Route(name, first, rest) for name, (first, *rest) in members.items() if rest]


def _series(design: Design) -> list[Series]:
    """Cells of one base are a series if their names differ only in their level, which keeps a
    type's depths apart from its loads. Those whose names do not show the level are another."""
    cells = measured_cells(design)
    measured = {cell.name for cell in cells}
    found: dict[tuple[str, str], dict[str, int]] = {}
    for cell in cells:
        base, level = cell.settings.base, cell.settings.level
        if base is not None and level is not None:
            before, shown, after = cell.name.rpartition(str(level))
            name = f"{before}N{after}" if shown else base
            found.setdefault((name, base), {base: 1} if base in measured else {})[cell.name] = level
    return [
        Series(name, levels) for (name, _), levels in found.items() if len(set(levels.values())) > 1
    ]
