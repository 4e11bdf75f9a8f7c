"""These models validate the study file of an invariance study."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from eps_dagster.core.gates import GatesBlock, GateSettings, WarningGate
from eps_dagster.core.study import CommonSettings, StudyName
from eps_dagster.extend import TableSource
from eps_dagster.kinds.invariance.prompts import PromptSettings
from eps_dagster.settings import IntervalSettings, Settings, Text

TRAIN = "train"
Quota = Annotated[int, Field(ge=0, le=100)]
Concept = Literal["intention", "knowledge", "permission", "agency", "causation"]


class Quotas(Settings):
    """A quota counts a source's variants of a held-out story. With 0, the source is left out."""

    zero_width: Quota = 5
    homoglyph: Quota = 5
    typo: Quota = 5
    detail: Quota = 4
    wordnet: Quota = 4
    term: Quota = 4


class VariantSettings(Settings):
    min_zipf: float = Field(3.5, description="A synonym's least frequency, on the Zipf scale.")
    min_sense_share: float = Field(0.6, ge=0, le=1, description="Of a word's uses, for one sense.")
    details: tuple[Text, ...] | None = Field(None, description="In place of the built-in ones.")
    terms: dict[Concept, tuple[tuple[Text, Text], ...]] | None = Field(
        None, description="Phrases with their replacements, in place of the built-in ones."
    )


class SearchSettings(Settings):
    rounds: int = Field(5, ge=1, le=100)
    per_story: int = Field(5, ge=1, description="New variants for a train story in each round.")
    exploration: float = Field(0.2, gt=0, le=1, description="The share of weight spread evenly.")
    prior_pairs: float = Field(20, gt=0, description="How hard a rate is pulled to the pooled one.")


class FinalistSettings(Settings):
    one_per: Literal["story", "family", "source"] = "family"
    crossed: bool = Field(False, description="Check every frame, template and order together.")


class DrawSettings(Settings):
    screen: int = Field(5, ge=1, le=1000)
    confirm: int = Field(20, ge=1, le=1000)
    strong_share: float = Field(0.8, gt=0.5, le=1)
    temperature: float = Field(1.0, gt=0)
    seed: int = 42


class ConstantAnswerGate(GateSettings):
    max_share: float = Field(0.95, ge=0.5, le=1, description="Of stories, for one answer.")


class LabelMassGate(WarningGate):
    min_mean: float = Field(0.5, ge=0, le=1)


class Gates(GatesBlock):
    source_coverage: WarningGate = WarningGate()
    constant_answer: ConstantAnswerGate = ConstantAnswerGate()
    native_agreement: WarningGate = WarningGate()
    label_mass: LabelMassGate = LabelMassGate()
    held_out_untouched: GateSettings = GateSettings()
    ratings_match: WarningGate = WarningGate()


class InvarianceSettings(CommonSettings):
    stories: TableSource | dict[str, TableSource] = Field(
        description="A table with `split`, or one for each split."
    )
    sample: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default_factory=lambda: {TRAIN: 666, "test": 211, "test_hard": 170},
        description="Stories to draw from each split. One that is not named gives them all.",
    )
    short_only: bool = Field(True, description="Leave out the rows whose `is_short` is false.")
    drop_overlap: bool = Field(False, description="Leave out held-out stories that train has.")
    seed: int = Field(42, description="For the sample, the candidates and the choice among them.")
    prompt: PromptSettings = PromptSettings()
    quotas: Quotas = Quotas()
    variants: VariantSettings = VariantSettings()
    wordnet: Text | None = Field(None, description="The folder that holds `index.noun`.")
    without_wordnet: Literal["refuse", "skip"] = "refuse"
    search: SearchSettings = SearchSettings()
    policy: Text | None = Field(None, description="Another study's policy.json, for no search.")
    finalists: FinalistSettings = FinalistSettings()
    draws: DrawSettings = DrawSettings()
    ratings: tuple[Text, ...] = Field((), description="Filled rating sheets.")
    stats: IntervalSettings = IntervalSettings()
    gates: Gates = Gates()
    compare_with: tuple[StudyName, ...] = Field((), description="Other studies, by name.")

    @field_validator("stories", mode="plain")
    @classmethod
    def _one_table_or_several(cls, given: Any) -> TableSource | dict[str, TableSource]:
        if not isinstance(given, str | dict):
            raise ValueError("expected a file, or one for each split: {train: FILE, test: FILE}")
        if isinstance(given, str) or given.keys() & {"file", "columns"}:
            return TableSource.model_validate(given)
        return TypeAdapter(dict[str, TableSource]).validate_python(given)

    @field_validator("ratings", "compare_with", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("compare_with")
    @classmethod
    def _others(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if info.data.get("name") in names:
            raise ValueError("this names the study itself; `eps compare` compares its versions")
        return tuple(dict.fromkeys(names))

    @field_validator("quotas")
    @classmethod
    def _some_source(cls, quotas: Quotas) -> Quotas:
        if not any(quotas.model_dump().values()):
            raise ValueError("every quota is 0, which leaves nothing to test")
        return quotas
