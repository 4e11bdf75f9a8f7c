"""An interval for a share, which stays within 0 and 1 however few or extreme the counts."""

import math
from statistics import NormalDist


def wilson(successes: int, total: int, confidence: float = 0.95) -> tuple[float, float] | None:
    """None of nothing."""
    if not total:
        return None
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = successes + z**2 / 2
    spread = z * math.sqrt(successes * (total - successes) / total + z**2 / 4)
    low, high = ((centre + side * spread) / (total + z**2) for side in (-1, 1))
    return 0.0 if successes == 0 else low, 1.0 if successes == total else high
