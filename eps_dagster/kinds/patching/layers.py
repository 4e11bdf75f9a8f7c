"""Name layers by their depth and their kind of attention."""

from collections.abc import Iterable

FULL_ATTENTION, LINEAR_ATTENTION = "full_attention", "linear_attention"


def layers_at(depths: Iterable[float], num_layers: int) -> list[int]:
    """Return sorted, distinct layers: in a shallow model several depths fall on one."""
    return sorted({min(round(depth * num_layers), num_layers - 1) for depth in depths})
