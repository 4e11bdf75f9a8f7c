"""How arms and quadrants are drawn."""

from eps_dagster.kinds.patching.verdicts import Quadrant
from eps_dagster.reporting.marks import Mark
from eps_dagster.reporting.plotting import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION

SLOT_NAMES = {"ce": "Context-end", "pe": "Prefix-end"}


ARMS = {
    "steered": Mark("steered", BLUE, "o", 5.2),
    "shuffled": Mark("shuffled-donor null", ORANGE, "s"),
    "crosstype": Mark("cross-type null", GREEN, "D", 4.0),
    "first_token": Mark("first token only", PURPLE, "^", 5.4),
}

SLOTS = {"ce": Mark("context-end", BLUE, "o", 5.2), "pe": Mark("prefix-end", VERMILION, "s")}

QUADRANTS = {
    Quadrant.STORED_AND_USED: Mark("stored and used", VERMILION, "o", 6.2),
    Quadrant.STORED_BUT_UNUSABLE: Mark("stored but unusable", SKY, "s", 5.2),
    Quadrant.USED_BUT_NOT_DECODED: Mark("used but not decoded", GREEN, "^", 6.5),
    Quadrant.ABSENT: Mark("absent", INK, "X", 6.5),
    Quadrant.ERASES_ONLY: Mark("erases only", ORANGE, "v", 6.5),
    Quadrant.INCONCLUSIVE: Mark("inconclusive", PURPLE, "P", 6.0),
    Quadrant.UNTESTABLE: Mark("untestable", GREY, "D", 4.2),
}
