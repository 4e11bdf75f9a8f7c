"""A mapping makes the columns that a kind reads from those that a file has.

A template is text with fields in braces. It is only parsed, and never formatted or evaluated.
"""

import json
from collections.abc import Collection, Mapping
from functools import cache
from string import Formatter
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from eps_dagster.inputs.table_files import as_text, plain_name
from eps_dagster.settings import Settings, Text

MAX_TEMPLATE_CHARACTERS, MAX_FIELDS, MAX_MAPPINGS = 10_000, 20, 100
ColumnMapping = Mapping[str, str | None]  # a template for each column. None leaves it unread.
Values = Mapping[str, object]  # a record, by the plain names of its columns


@cache
def _parts(template: str) -> list[tuple[str, str | None]]:
    """Split a template into pairs of literal text and the field that follows it."""
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        raise ValueError("a brace has no partner. For a brace as text, write it twice") from error
    if any(field == "" or spec or conversion for _, field, spec, conversion in parts):
        raise ValueError("braces hold a column's name and nothing else, such as {question.stem}")
    if sum(field is not None for _, field, _, _ in parts) > MAX_FIELDS:
        raise ValueError(f"a template names at most {MAX_FIELDS} fields")
    return [(literal, field) for literal, field, _, _ in parts]


def fields_of(mapping: ColumnMapping) -> list[str]:
    templates = filter(None, mapping.values())
    return list({field: None for each in templates for _, field in _parts(each) if field})


def column_of(field: str, names: Collection[str] = ()) -> str:
    """Name the column that a field lies in. One of the file's `names` may itself hold a dot."""
    return plain_name(field if plain_name(field) in names else field.partition(".")[0])


def field_value(record: Values, field: str) -> object:
    """Follow a dotted name into objects and lists. It gives None if there is no such field."""
    if plain_name(field) in record:
        return record[plain_name(field)]
    value = record.get(column_of(field))
    for key in field.split(".")[1:]:
        value = _inner(value, key.strip())
    return value


def _inner(value: Any, key: str) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # as a CSV holds it
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    if isinstance(value, dict):
        return value.get(key, {"keys": [*value], "values": [*value.values()]}.get(key))
    if not isinstance(value, list):
        return None
    if key.isdecimal():
        return value[int(key)] if len(key) < 10 and int(key) < len(value) else None
    found = [each.get(key) if isinstance(each, dict) else None for each in value]
    return found if any(each is not None for each in found) else None


def filled(template: str, record: Values) -> object:
    """A template that is one field gives its value as it is, such as a list. A blank field takes
    the spaces at the ends with it, and if all are blank, so is the result."""
    parts = _parts(template)
    if len(parts) == 1 and not parts[0][0] and parts[0][1]:
        return field_value(record, parts[0][1])
    texts = {field: as_text(field_value(record, field)) for _, field in parts if field}
    if texts and not any(texts.values()):
        return None
    text = "".join(literal + (texts.get(field or "") or "") for literal, field in parts)
    return text if all(texts.values()) else text.strip()


def _quoted(given: object) -> object:
    if isinstance(given, dict):
        raise ValueError('put a template in quotes, such as "{question}"')
    return given


def _parsable(template: str) -> str:
    _parts(template)
    return template


Template = Annotated[
    str,
    Field(max_length=MAX_TEMPLATE_CHARACTERS),
    BeforeValidator(_quoted),
    AfterValidator(_parsable),
]


class TableSource(Settings):
    """A study file names a table by its file alone, or as `{file: ..., columns: ...}`."""

    file: Text
    # Each mapping makes one row of every record, as for a file with both sides of a pair in a row.
    columns: tuple[dict[str, Template | None], ...] = Field((), max_length=MAX_MAPPINGS)

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("columns"), dict):
            return given | {"columns": [given["columns"]]}
        return {"file": given} if isinstance(given, str) else given
