"""A patch's effect is read as several fractions, each with a column of `f_cells` and a name."""

from typing import NamedTuple


class Measure(NamedTuple):
    column: str
    name: str
    meaning: str

    @property
    def axis(self) -> str:
        return f"{self.name}, {self.meaning}"


SWAP = Measure("f_beh", "F", "the fraction of a full context swap")
GAIN = Measure("f_gain", "F_gain", "the fraction of B's answer installed")
LOSS = Measure("f_loss", "F_loss", "the fraction of A's answer erased")


def measure_named(column: str | None) -> Measure:
    """A stored result that names no measure is of F_beh."""
    return GAIN if column == GAIN.column else SWAP
