"""The study file has these keys, and `eps run` ends with this report."""

from pydantic import Field, field_validator

from eps_dagster import extend as eps

PILOT_QUESTIONS = 2


class Gates(eps.GatesBlock):
    cap_hit: eps.CapHitGate = eps.CapHitGate()
    completeness: eps.CompletenessGate = eps.CompletenessGate()


class TraitSettings(eps.StudySettings):
    prompts: dict[str, str | None] = Field(min_length=1)  # None is no system prompt
    questions: list[str] = Field(min_length=2)
    trait: str  # what a model judge looks for
    pattern: str | None = None  # what the rules judge looks for
    draws: int = Field(4, ge=1)
    judge: eps.JudgeSettings = eps.RulesSettings()
    gates: Gates = Gates()

    @field_validator("questions")
    @classmethod
    def _are_distinct(cls, questions: list[str]) -> list[str]:
        if len(set(questions)) < len(questions):
            raise ValueError("a question is given twice, and would count as two")
        return questions


class TraitStudy(eps.Study):
    @property
    def questions(self) -> list[str]:
        return self.settings.questions[: PILOT_QUESTIONS if self.is_pilot else None]

    def report(self, store: eps.Store) -> eps.Report:
        rows = [
            (
                rate["prompt"],
                str(rate["n"]),
                eps.with_interval(rate["mean"], rate["lo"], rate["hi"]),
            )
            for rate in self.stats(store)["rates"]
        ]
        return eps.Report(("prompt", "answers", "share with the trait"), rows)
