"""Numbers as a study's report shows them."""

from eps_dagster.store.shard import Row

MISSING = "-"


def number(value: float | None, style: str = "z.2f") -> str:
    return MISSING if value is None else format(value, style)


def interval(unit: Row, name: str) -> str:
    mean, low, high = (unit[f"{name}_{part}"] for part in ("mean", "lo", "hi"))
    return number(mean) if low is None else f"{number(mean)} [{number(low)}, {number(high)}]"
