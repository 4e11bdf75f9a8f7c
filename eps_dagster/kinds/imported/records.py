"""These records name the fields that an import uses of each published row. Others are ignored."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from eps_dagster.errors import InputError
from eps_dagster.inputs.json_records import Name, Published
from eps_dagster.kinds.patching.arms import SlotName
from eps_dagster.kinds.patching.samples import finite

Count = Annotated[int, Field(ge=0, lt=2**31)]
Number = Annotated[float | None, AfterValidator(finite)]  # Python writes NaN where JSON has null
PublishedArm = Literal["steered", "shuffled", "crosstype"]


class Line(Published):
    """The reader sets where it came from."""

    source_file: str = ""
    source_place: str = ""


L = TypeVar("L", bound=Line)


def by_key(rows: Iterable[L], *fields: str) -> dict[Any, L]:
    """Index rows by these fields. A repeated row is refused, since it would count twice and there
    is no telling which of the two is meant."""
    found: dict[Any, L] = {}
    for row in rows:
        key = attrgetter(*fields)(row)
        if (first := found.setdefault(key, row)) is not row:
            raise InputError(
                f"{row.source_place}: {key} already has a row, at {first.source_place}. "
                "Remove the stale row or file."
            )
    return found


class PairLine(Line):
    pair_id: Name
    cell: Name
    carrier: Name
    value_a: Name
    value_b: Name


class PairAnchors(PairLine):
    n_floor_rollouts: Count | None = None
    n_ceiling_rollouts: Count | None = None
    n_floor_draws: Count | None = None
    n_ceiling_draws: Count | None = None
    delta_floor_mean: Number = None
    delta_ceiling_mean: Number = None
    separation: Number


class PatchedLine(PairLine):
    slot: SlotName
    arm: PublishedArm
    donor_pair_id: str | None = None
    len_delta: int | None = None


class Effect(PatchedLine):
    family: str | None = None
    donor_cell: str | None = None
    donor_value_b: str | None = None
    n_draws: Count | None = None
    n_coherent: Count | None = None
    n_scored: Count | None = None
    delta_patched_mean: Number = None
    f_beh: Number
    f_act: Number = None
    separation: Number


class Answer(Line):
    text: str
    draw: Count
    n_completion_tokens: Count
    cap_hit: bool
    temperature: Number = None


class PlainAnswer(Answer):
    context_id: Name
    value_id: Name
    carrier: Name


class AnchorAnswer(PlainAnswer):
    cell: Name


class GridAnswer(Answer, PatchedLine):
    pass


class EditAnswer(GridAnswer):
    block_key: str
    layer: Count
    dose: float = Field(allow_inf_nan=False)


class Score(Line):
    rubric_id: Name
    draw: Count
    score: float | None = Field(ge=0, le=100)
    transport_lost_residual: int | None = None


class AnchorScore(Score):
    context_id: Name


class PatchedScore(Score):
    pair_id: Name
    slot: SlotName
    arm: str


class GridScore(PatchedScore):
    arm: PublishedArm
    side: Literal["a", "b"] | None = None


class EditScore(GridScore):
    item_id: Name
