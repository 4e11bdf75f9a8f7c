"""A slot is where a state is transplanted, and an arm says whose state it is."""

from typing import Literal, NamedTuple

SlotName = Literal["ce", "pe"]
ArmName = Literal["steered", "shuffled", "crosstype", "first_token"]


class Slot(NamedTuple):
    name: SlotName
    label: str
    is_in_prefix: bool  # so a template may lack it, and a pair's two prompts may agree up to it

    def position(self, num_tokens: int, prefix_length: int) -> int | None:
        end = prefix_length if self.is_in_prefix else num_tokens
        return end - 1 if end else None


class Arm(NamedTuple):
    name: str
    label: str
    is_null: bool = False  # its donor is not the pair's B, and is rescaled to B's lengths
    last_layer_only: bool = False  # which sets the first token, and leaves nothing in the cache


SLOTS: dict[str, Slot] = {
    slot.name: slot for slot in (Slot("ce", "context-end", False), Slot("pe", "prefix-end", True))
}
STEERED, SHUFFLED, CROSSTYPE, FIRST_TOKEN = "steered", "shuffled", "crosstype", "first_token"
ARMS = {
    arm.name: arm
    for arm in (
        Arm(STEERED, "steered"),
        Arm(SHUFFLED, "shuffled-donor null", is_null=True),
        Arm(CROSSTYPE, "cross-type null", is_null=True),
        Arm(FIRST_TOKEN, "first token only", last_layer_only=True),
    )
}
NULL_ARMS = tuple(name for name, arm in ARMS.items() if arm.is_null)
TESTED_ARMS = (STEERED, *NULL_ARMS)
