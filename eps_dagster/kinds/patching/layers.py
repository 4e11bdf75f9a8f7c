"""Layers, named by their depth and their kind of attention."""

from collections.abc import Iterable

FULL_ATTENTION, LINEAR_ATTENTION = "full_attention", "linear_attention"


def layers_at(depths: Iterable[float], num_layers: int) -> list[int]:
    """Ascending and distinct: in a shallow model several depths fall on one layer."""
    return sorted({min(round(depth * num_layers), num_layers - 1) for depth in depths})
