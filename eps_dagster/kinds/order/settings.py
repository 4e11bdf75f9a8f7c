"""These models validate the study file of an order study."""

from typing import Literal

from pydantic import Field, field_validator

from eps_dagster.extend import CommonSettings, GatesBlock, TableSource, WarningGate
from eps_dagster.inputs.questions import LETTERS
from eps_dagster.settings import IntervalSettings, Settings, Text

MAX_QUESTIONS = 50_000


def _holding(template: str, *marks: str) -> str:
    if any(template.count(mark) != 1 for mark in marks):
        raise ValueError(f"it must hold {' and '.join(marks)}, once")
    return template


class PromptSettings(Settings):
    system: Text | None = None
    instruction: str | None = "Choose the best answer to the question, and reply with its label."
    option: str = "({label}) {text}"
    answer: str = Field("Answer: ({label})", description="The label's place is the slot.")
    labels: tuple[Text, ...] = Field(LETTERS, min_length=2)
    slot_names: tuple[Text, Text] = Field(("List 1", "List 2"), description="On a dual canvas.")

    @field_validator("option")
    @classmethod
    def _shows_an_option(cls, template: str) -> str:
        return _holding(template, "{label}", "{text}")

    @field_validator("answer")
    @classmethod
    def _has_a_slot(cls, template: str) -> str:
        return _holding(template, "{label}")

    @field_validator("labels", "slot_names")
    @classmethod
    def _differ(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError("they must all differ")
        return names


class NullPriorSettings(Settings):
    question: Text = "(The question has been withheld.)"
    option: Text = Field("Option {number}", description="`{number}` counts from 1.")
    uniform_weight: float = Field(0.15, ge=0, le=1, description="Smooths the measured prior.")
    alpha: float = Field(0.75, ge=0, le=10, description="The power of the prior divided out.")


class PrideSettings(Settings):
    share: float = Field(0.05, gt=0, le=1, description="Of the items, which estimate the prior.")


class EscalationSettings(Settings):
    """An item is escalated at or above each threshold."""

    entropy: float = Field(0.16, ge=0, le=1, description="Normalised.")
    mirror_jsd: float = Field(0.06, ge=0, le=1, description="Normalised.")
    mirror_tvd: float = Field(0.25, ge=0, le=1, description="None was published.")


class TimingSettings(Settings):
    items: int = Field(16, ge=0, le=1000, description="Each is timed alone, by every method.")


class OrderStatsSettings(IntervalSettings):
    bootstrap_seed: int = Field(0, ge=0)


class GoldBalanceGate(WarningGate):
    max_excess: float = Field(0.1, ge=0, le=1, description="The share that would have to move.")


class LabelMassGate(WarningGate):
    min_mass: float = Field(0.5, ge=0, le=1)


class VariedAnswersGate(WarningGate):
    max_share: float = Field(0.9, ge=0, le=1, description="Of passes that one label may win.")


class OrderGates(GatesBlock):
    gold_balance: GoldBalanceGate = GoldBalanceGate()
    movable_options: WarningGate = WarningGate()
    label_mass: LabelMassGate = LabelMassGate()
    varied_answers: VariedAnswersGate = VariedAnswersGate()
    above_chance: WarningGate = WarningGate()


class OrderSettings(CommonSettings):
    kind: Literal["order"]
    questions: TableSource = Field(description="A file, or hf://datasets/OWNER/DATASET/PATH.")
    max_questions: int | None = Field(None, ge=1, le=MAX_QUESTIONS, description="A seeded sample.")
    balance_gold: bool = Field(True, description="Rotate options, to spread the right answers.")
    seed: int = Field(0, description="Of the sample, the gold positions and PriDe's items.")
    noise_seed: int = Field(0, description="Of the tokens in DiffusionGemma's slots.")
    shards: int = Field(8, ge=1, le=100, description="The partitions of the model's work.")
    prompt: PromptSettings = PromptSettings()
    null_prior: NullPriorSettings = NullPriorSettings()
    pride: PrideSettings = PrideSettings()
    escalation: EscalationSettings = EscalationSettings()
    timing: TimingSettings = TimingSettings()
    stats: OrderStatsSettings = OrderStatsSettings()
    gates: OrderGates = OrderGates()
