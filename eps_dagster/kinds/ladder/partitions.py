"""List the partitions of a ladder's own assets, and those that each reads of another asset."""

from eps_dagster.kinds.ladder.design import DONORS, LadderDesign
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.names import escape


def rungs(design: LadderDesign) -> list[str]:
    return list(design.installs)


def blocks_with_conjuncts(design: LadderDesign) -> list[str]:
    steered = (key for key, block in design.blocks.items() if block.arm.name == STEERED)
    return [key for key in steered if design.conjuncts(key)]


def rung_of(design: LadderDesign, direction: str) -> list[str]:
    return [escape(design.directions[direction].rung)]


def install(design: LadderDesign, rung: str) -> list[str]:
    return [design.installs[rung].key]


def steered_installs(design: LadderDesign, rung: str) -> list[str]:
    own = design.blocks_of(design.installs[rung].key)
    return [key for key in own if design.blocks[key].arm.name == STEERED]


def installs_for_donors(design: LadderDesign, cell: str) -> list[str]:
    """The donors' answers are scored under the rubric of every persona."""
    return [each.key for each in design.installs.values()] if cell == DONORS else []


def paired_if_conjuncts(design: LadderDesign, partition: str) -> list[str]:
    return design.paired if blocks_with_conjuncts(design) else []
