"""Every block of a study file derives from `Settings`."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

_FRACTION = re.compile(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})")


def without_folders(name: str) -> str:
    """Cut a local path to its last part, so that results can be published. A Hub id stays whole."""
    return (PurePosixPath(name).name or name) if name.startswith((".", "/", "~")) else name


Text = Annotated[str, Field(pattern=r"\S")]


class Settings(BaseModel):
    """Settings are immutable, and strict about keys: a typo must not fall back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _with_fractions(cls, given: Any) -> Any:
        """A share such as 4/6 has no exact decimal, and 0.667 would ask for 5 in 6."""
        if not isinstance(given, dict):
            return given
        numbers = (name for name, field in cls.model_fields.items() if field.annotation is float)
        found = {name: _FRACTION.fullmatch(str(given.get(name))) for name in numbers}
        return given | {name: int(each[1]) / int(each[2]) for name, each in found.items() if each}


class IntervalSettings(Settings):
    confidence: float = Field(0.95, gt=0, lt=1)
    # These intervals draw no resamples. Study files that set the two keys stay valid.
    bootstrap_draws: int = Field(2000, ge=100, le=100_000)
    bootstrap_seed: int = Field(42, ge=0)
