"""Format numbers as a study's report shows them."""

from eps_dagster.store import Row

MISSING = "-"


def number(value: float | None, style: str = "z.2f") -> str:
    return MISSING if value is None else format(value, style)


def with_interval(
    value: float | None, low: float | None, high: float | None, style: str = "z.2f"
) -> str:
    shown = number(value, style)
    return shown if low is None else f"{shown} [{number(low, style)}, {number(high, style)}]"


def interval(unit: Row, name: str) -> str:
    return with_interval(unit[f"{name}_mean"], unit[f"{name}_lo"], unit[f"{name}_hi"])
