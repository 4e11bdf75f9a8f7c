"""The base of every block of a study file."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

_FRACTION = re.compile(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})")


class Settings(BaseModel):
    """Immutable, and strict about keys: a misspelt one must not fall back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_fraction(cls, given: Any, info: ValidationInfo) -> Any:
        """A share such as 4/6 has no exact decimal, and 0.667 would ask for 5 in 6."""
        is_number = cls.model_fields[str(info.field_name)].annotation is float
        parts = is_number and isinstance(given, str) and _FRACTION.fullmatch(given)
        return int(parts[1]) / int(parts[2]) if parts else given
