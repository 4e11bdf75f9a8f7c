"""What a ladder is made of, as a study file and the built-in bank give it."""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from eps_dagster.extend import Settings, StudyFile
from eps_dagster.kinds.patching.bank.limits import MAX_NAME_LENGTH
from eps_dagster.kinds.patching.bank.source import Quality, Text

Name = Annotated[Text, Field(max_length=MAX_NAME_LENGTH)]


class Persona(Quality):
    system: Text


class Rung(Persona):
    rank: float = Field(description="Higher is more specific. The trend tests use it.")
    conjuncts: dict[Name, Quality] = Field(default_factory=dict, description="Its several marks.")


class Texts(Settings):
    plain: Persona
    carriers: dict[str, str]
    rungs: dict[str, Rung]
    donors: dict[str, str]


@cache
def built_in() -> Texts:
    return StudyFile(Path(__file__).with_name("bank.yaml")).validate(Texts)
