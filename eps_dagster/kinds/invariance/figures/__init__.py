"""Declare what each figure of an invariance study reads, and the function that draws it."""

from typing import Any

from eps_dagster.extend import Figure, Input


def _figure(module: str, name: str, *inputs: Input, **more: Any) -> Figure:
    stats = Input("invariance_stats", "stats.json")  # which also gives the footer
    return Figure(name, f"{__name__}.{module}:{name}", [stats, *inputs], version=2, **more)


FIGURES = (
    _figure("shares", "sensitivity"),
    _figure("margins", "margins", Input("invariance_held_out", "pairs")),
    _figure("shares", "evidence"),
    _figure("shares", "frames"),
    _figure(
        "shares",
        "rounds",
        Input("invariance_search", "rounds"),
        Input("invariance_policy", "policy"),
        when=lambda design: not design.policy,
    ),
)
