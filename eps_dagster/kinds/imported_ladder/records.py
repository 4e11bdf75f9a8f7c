"""These records name the fields that an import uses of a ladder's rows. Others are ignored."""

from typing import Annotated, Literal

from pydantic import Field

from eps_dagster.inputs.json_records import Name
from eps_dagster.kinds.imported.catalogue import NO_TEXT
from eps_dagster.kinds.imported.records import Answer, Count, Line, Number, PatchedScore
from eps_dagster.kinds.ladder.design import INSTALL, LADDER, LadderPair
from eps_dagster.kinds.ladder.settings import PLAIN
from eps_dagster.kinds.patching.arms import SlotName
from eps_dagster.kinds.patching.bank.contexts import Context

Arm = Literal["steered", "null_sameval", "null_xtype"]
DirectionName = Annotated[str, Field(pattern=r"^(install|erase)_.+$")]


def textless_context(value: str, carrier: str) -> Context:
    return Context(LADDER, value, carrier, NO_TEXT)


def ladder_pair(direction: str, carrier: str) -> LadderPair:
    kind, _, rung = direction.partition("_")
    values = (PLAIN, rung) if kind == INSTALL else (rung, PLAIN)
    return LadderPair(direction, *(textless_context(value, carrier) for value in values))


class Directed(Line):
    direction: DirectionName
    carrier: Name

    @property
    def rung_name(self) -> str:
        return self.direction.partition("_")[2]


class RungAnchors(Line):
    rung: Name
    carrier: Name
    rung_rank: float = Field(allow_inf_nan=False)
    rung_survived: bool
    gate_passed: bool
    gate_target_sep: Number = None
    gate_netted_sep: Number = None


class Effect(Directed):
    slot: SlotName
    arm: Arm
    f_target: Number
    f_netted: Number = None
    f_act: Number = None
    s_target_mean: Number = None
    floor_target: Number = None
    ceil_target: Number = None
    n_draws: Count | None = None
    n_coherent: Count | None = None
    n_scored_target: Count | None = None
    n_cap_hit: Count | None = None


class Segment(Directed):
    model: Name
    slot: Literal["ce", "pe", "na"]
    arm: Literal["steered", "ceiling", "floor"]
    draw: Count
    segment: Literal[1, 2, 3, 4]
    score: float | None = Field(ge=0, le=100)
    coherence_score: float | None = Field(ge=0, le=100)
    seg_n_tokens: Count | None = None
    cap_hit: bool | None = None


class PatchedAnswer(Answer, Directed):
    pair_id: Name
    slot: SlotName
    arm: Arm
    donor_context_id: str | None = None


class LadderScore(PatchedScore):
    arm: Arm
