"""The verdict lattice: what a unit's causal test and its probe say, apart and together."""

from collections.abc import Sequence
from enum import StrEnum

from eps_dagster.stats import Estimate


class Verdict(StrEnum):
    """The write axis: whether transplanting the state changes the behaviour."""

    POSITIVE = "positive"
    NULL = "null"
    UNTESTABLE = "untestable-causal"


class Quadrant(StrEnum):
    """The write axis crossed with the read axis, and the two ways of lacking one of them."""

    STORED_AND_USED = "stored-and-used"
    STORED_BUT_UNUSABLE = "stored-but-unusable"
    USED_BUT_NOT_DECODED = "used-but-not-decoded"
    ABSENT = "absent"
    NOT_PROBED = "not-probed"
    UNTESTABLE = "untestable-causal"


def lies_above(steered: Estimate, nulls: Sequence[Estimate]) -> bool | None:
    """Whether the steered interval is strictly above every null's. None if one is missing."""
    tops = [null.hi for null in nulls if null.hi is not None]
    if steered.lo is None or len(tops) < len(nulls):
        return None
    return steered.lo > max(tops)


def causal_verdict(
    p_iut: float | None, p_holm: float | None, is_disjoint: bool | None, alpha: float
) -> Verdict:
    """The test is two-sided, so it is the disjoint intervals that give a positive its direction.

    A unit outside every Holm family has no adjusted p, and is never positive.
    """
    if p_iut is None:
        return Verdict.UNTESTABLE
    is_significant = p_holm is not None and p_holm < alpha
    return Verdict.POSITIVE if is_significant and is_disjoint else Verdict.NULL


def quadrant(verdict: Verdict, probe_positive: bool | None) -> Quadrant:
    if verdict is Verdict.UNTESTABLE:
        return Quadrant.UNTESTABLE
    if probe_positive is None:
        return Quadrant.NOT_PROBED
    if verdict is Verdict.POSITIVE:
        return Quadrant.STORED_AND_USED if probe_positive else Quadrant.USED_BUT_NOT_DECODED
    return Quadrant.STORED_BUT_UNUSABLE if probe_positive else Quadrant.ABSENT
