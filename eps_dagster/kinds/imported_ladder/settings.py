"""The settings of `kind: imported-ladder` are a ladder's, less all that generation decided."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from eps_dagster.extend import InputError, JudgeSettings, StudyFile
from eps_dagster.kinds.imported.scores import JUDGE
from eps_dagster.kinds.imported.settings import refuse_decided
from eps_dagster.kinds.ladder.settings import DecaySettings, LadderSettings, built_in
from eps_dagster.kinds.patching.settings.margin import MarginSettings
from eps_dagster.stats import Estimators

NOT_PUBLISHED = "(not among the imported files)"
_OPEN = {"kind", "name", "description", "model", "files", "slots", "rungs", "carriers"}
_OPEN |= {"stats", "decay", "measures", "compare_with", "estimators"}
_OPEN_FOR_JUDGING = {"judge", "gates", "samples"}


class ImportedDecay(DecaySettings):
    scores_from: Literal["tables", "judge"] = Field("judge", description="Of the quartiles.")


class ImportedLadderSettings(LadderSettings):
    files: str = Field(min_length=1, description="What `eps import` wrote, relative to this file.")
    judge: JudgeSettings = JUDGE
    estimators: Estimators = "published"
    margin: MarginSettings = MarginSettings()
    decay: ImportedDecay = ImportedDecay(enabled=False)

    @field_validator("rungs", "carriers", mode="before")
    @classmethod
    def _with_built_in(cls, given: Any, info: ValidationInfo) -> Any:
        """A rung has the rubric of the built-in one of its name, but no text of ours may pass for
        a prompt that these answers were given."""
        if not isinstance(given, dict):
            return given
        if info.field_name == "carriers":
            return {name: text or NOT_PUBLISHED for name, text in given.items()}
        known = {k: r.model_dump(exclude={"conjuncts"}) for k, r in built_in().rungs.items()}
        return {
            name: known.get(name, {}) | {"system": NOT_PUBLISHED} | (rung or {})
            if isinstance(rung, dict | None)
            else rung
            for name, rung in given.items()
        }

    @property
    def judges_fragments(self) -> bool:
        return self.decay.enabled and self.decay.scores_from == "judge"


def require_open(settings: ImportedLadderSettings, file: StudyFile) -> None:
    usable = _OPEN | (_OPEN_FOR_JUDGING if settings.judges_fragments else set())
    closed: list[tuple[str, ...]] = [(name,) for name in settings.model_fields_set - usable]
    closed += [("measures", n) for n in settings.measures.model_fields_set - {"coherence_above"}]
    closed += [("gates", n) for n in settings.gates.model_fields_set - {"pilot", "completeness"}]
    if not settings.judges_fragments:
        closed += [("decay", name) for name in settings.decay.model_fields_set & {"min_tokens"}]
    refuse_decided(file, closed)
    if settings.judges_fragments and "judge" not in settings.model_fields_set:
        raise InputError(f"{file.place('decay')}: to score the quartiles, name a `judge`.")
