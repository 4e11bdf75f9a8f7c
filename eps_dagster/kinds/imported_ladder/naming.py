"""A published ladder's rows, under our ids."""

from eps_dagster.kinds.ladder.design import INSTALL, LADDER
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.names import escape


def context_id(value: str, carrier: str) -> str:
    return "::".join(map(escape, (LADDER, value, carrier)))


def pair_id(direction: str, carrier: str) -> str:
    return f"{escape(direction)}::{escape(carrier)}"


def values_of(direction: str) -> tuple[str, str]:
    """The recipient's, and the donor's."""
    kind, _, rung = direction.partition("_")
    return (PLAIN, rung) if kind == INSTALL else (rung, PLAIN)


def anchor_id(value: str, carrier: str, draw: int) -> str:
    return f"anchors|{context_id(value, carrier)}|{draw}"


def patched_id(direction: str, carrier: str, slot: str, arm: str, draw: int) -> str:
    return f"grid|{pair_id(direction, carrier)}|{slot}|{arm}|{draw}"


def holistic_rubric(value: str) -> str:
    return f"hol-{value}"
