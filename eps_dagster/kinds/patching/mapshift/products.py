"""Compute products without the work, and the large temporaries, of their obvious forms."""

from torch import Tensor

_STRIP = 192  # rows that are computed at once


def symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right.T`, which must be symmetric, from little more than half of it."""
    product = left.new_empty(len(left), len(left))
    for start in range(0, len(left), _STRIP):
        stop = start + _STRIP
        product[start:stop, :stop] = strip = left[start:stop] @ right[:stop].T
        product[:start, start:stop] = strip[:, :start].T
    return product


def squared_lengths(rows: Tensor) -> Tensor:
    return rows.norm(dim=-1).square()
