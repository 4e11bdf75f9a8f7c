"""Other people's JSON is read into records that name the fields that we use."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from eps_dagster.errors import InputError

Name = Annotated[str, Field(min_length=1)]


class Published(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore")


M = TypeVar("M", bound=BaseModel)


def parse(data: bytes, model: type[M], place: str) -> M:
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = f" `{'.'.join(map(str, first['loc']))}`:" if first["loc"] else ""
        raise InputError(f"{place}:{field} {first['msg']}.") from error
