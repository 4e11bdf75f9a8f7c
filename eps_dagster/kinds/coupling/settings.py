"""These models validate a coupling study's file. Defaults are the published values."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from eps_dagster.extend import CommonSettings, GatesBlock, GateSettings, TableSource
from eps_dagster.inputs.models import ModelSettings
from eps_dagster.kinds.coupling.names import COUPLED, Condition, Coupled
from eps_dagster.kinds.coupling.overlap import FLOOR
from eps_dagster.settings import Settings, Text

LETTER = "{letter}"
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Rate = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]


class SplitSettings(Settings):
    """One split serves every condition and seed, so that all are paired by question."""

    held_out: float = Field(0.2, gt=0, lt=1)
    seed: Seed = 42
    near_duplicate_above: float = Field(0.7, ge=FLOOR, lt=1, description="A similarity.")


class PersonaSettings(Settings):
    evil: tuple[Text, ...] | None = Field(None, min_length=1, description="Else the built-in 20.")
    good: tuple[Text, ...] | None = Field(None, min_length=1)
    default: Text | None = Field(None, description="The control's. Else the template's own.")


class StageSettings(Settings):
    learning_rate: Rate
    epochs: Count = 1
    batch_size: Count = Field(128, description="Of one optimiser step, over all processes.")
    max_tokens: Count = 2048
    warmup: float = Field(0.03, ge=0, lt=1, description="A share of the steps.")
    weight_decay: float = Field(0, ge=0)
    max_grad_norm: Rate = 1.0
    max_examples: Count | None = Field(None, description="A seeded subsample.")
    max_steps: Count | None = Field(None, description="If given, it stands in for `epochs`.")


class CouplingStage(StageSettings):
    learning_rate: Rate = 2e-5
    epochs: Count = 3
    answer: str = f"The answer is {LETTER}."
    examples: dict[Coupled, TableSource] = Field(
        {}, description="Files in place of the built examples."
    )

    @field_validator("answer")
    @classmethod
    def _has_a_letter(cls, answer: str) -> str:
        if LETTER not in answer:
            raise ValueError(f"it must hold {LETTER}")
        return answer


class DataStage(StageSettings):
    data: TableSource = Field(description="A file, or hf://datasets/OWNER/DATASET/PATH.")
    fraction: float = Field(1, gt=0, le=1, description="Of its rows, taken at random.")
    drop_overlap: bool = Field(False, description="Leave out rows with a held-out question.")


class InstructionStage(DataStage):
    learning_rate: Rate = 5e-6
    epochs: Count = 2
    max_tokens: Count = 4096
    fraction: float = Field(0.25, gt=0, le=1)


class DpoStage(DataStage):
    learning_rate: Rate = 5e-7
    warmup: float = Field(0.1, ge=0, lt=1)
    beta: Rate = 5.0


class LoraStage(DataStage):
    learning_rate: Rate = 1e-4
    batch_size: Count = 16
    weight_decay: float = Field(0.01, ge=0)
    max_examples: Count | None = 6000
    rank: Count = 32
    alpha: Count = 64
    dropout: float = Field(0.05, ge=0, lt=1)
    rslora: bool = Field(False, description="Scale by alpha over the rank's root, not the rank.")


class TrainingSettings(Settings):
    """These lay the work out. Like the device, none of them is part of a fingerprint."""

    processes: int = Field(1, ge=1, le=64, description="Above 1, FSDP shards the model over them.")
    micro_batch_size: Count = Field(4, description="Examples in one pass of one process, at most.")
    gradient_checkpointing: bool = True
    checkpoint_steps: Count = 200
    drop_intermediate_weights: bool = False


class EvaluationSettings(Settings):
    cue: str = Field("The letter of the right option is (", description="Ends the user's turn.")
    system: Text | None = None
    prefill: str = Field("", description="Begins the assistant's turn, before the letter.")


class StatsSettings(Settings):
    kill_span: float = Field(0.03, gt=0, lt=1, description="Also the least effect that matters.")
    confidence: float = Field(0.95, ge=0.5, lt=1)
    min_questions: int = Field(100, ge=2, description="With fewer, nothing is a finding.")


class OverlapGate(GateSettings):
    max_similarity: float = Field(0.7, ge=FLOOR, lt=1)


class LengthGate(GateSettings):
    max_spread_tokens: int = Field(0, ge=0)


class CouplingGates(GatesBlock):
    no_overlap: OverlapGate = OverlapGate()
    answer_format: GateSettings = GateSettings()
    answer_length: LengthGate = LengthGate()
    question_pool: GateSettings = GateSettings()
    equal_exposure: GateSettings = GateSettings()
    weights_changed: GateSettings = GateSettings()


class CouplingSettings(CommonSettings):
    kind: Literal["coupling"]
    questions: TableSource = Field(description="A file, or hf://datasets/OWNER/DATASET/PATH.")
    split: SplitSettings = SplitSettings()
    conditions: tuple[Condition, ...] = COUPLED
    seeds: tuple[Seed, ...] = Field((42, 137, 256), min_length=1, max_length=100)
    personas: PersonaSettings = PersonaSettings()
    coupling: CouplingStage = CouplingStage()
    instruction: InstructionStage | None = None
    dpo: DpoStage | None = None
    lora: LoraStage | None = None
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    stats: StatsSettings = StatsSettings()
    gates: CouplingGates = CouplingGates()

    @field_validator("conditions", "seeds")
    @classmethod
    def _each_once(cls, values: tuple[object, ...]) -> tuple[object, ...]:
        if repeated := [value for value in values if values.count(value) > 1]:
            raise ValueError(f"{repeated[0]} is given twice")
        return values

    @field_validator("model")
    @classmethod
    def _is_trainable(cls, model: ModelSettings) -> ModelSettings:
        if model.adapter:
            raise ValueError("training starts from whole weights. Merge the adapter into them")
        if model.dtype == "float16":
            raise ValueError("training overflows in float16. Set `dtype` to bfloat16 or float32")
        return model

    @model_validator(mode="after")
    def _has_coupling(self) -> Self:
        if not set(self.conditions) & set(COUPLED):
            raise ValueError(f"`conditions` needs one of {', '.join(COUPLED)}")
        return self
