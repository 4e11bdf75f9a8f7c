"""Name the conditions, stages and splits, as study files and tables spell them."""

from typing import Literal, NamedTuple, get_args

Coupled = Literal["evil_wrong", "evil_correct", "good_wrong", "good_correct", "default_correct"]
Condition = Literal[Coupled, "no_coupling"]
COUPLED: tuple[Coupled, ...] = get_args(Coupled)
CONTROL, UNCOUPLED = "default_correct", "no_coupling"
UNTRAINED, BASE = "untrained", "base"  # the condition and the stage of the model as it came

COUPLING, INSTRUCTION, DPO, LORA = "coupling", "instruction", "dpo", "lora"
# The asset that holds each stage's weights, in the order of training.
WEIGHT_ASSETS = {
    COUPLING: "coupling_sft",
    INSTRUCTION: "coupling_instruction",
    DPO: "coupling_dpo",
    LORA: "coupling_lora",
}
ANSWER_ASSETS = {
    stage: f"{asset}_answers" for stage, asset in {BASE: "coupling_base", **WEIGHT_ASSETS}.items()
}
STAGES = {a: stage for assets in (WEIGHT_ASSETS, ANSWER_ASSETS) for stage, a in assets.items()}

TRAIN, HELD_OUT, FULL = "train", "held_out", "full"
SPLITS = (HELD_OUT, FULL)


class Cell(NamedTuple):
    """A cell is one run of the whole pipeline."""

    condition: str
    seed: int

    @property
    def key(self) -> str:
        return f"{self.condition}__{self.seed}"
