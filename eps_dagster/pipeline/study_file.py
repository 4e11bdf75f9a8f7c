"""Read a study's YAML, and say where and why when it is wrong."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from eps_dagster.errors import InputError

MAX_VALUES = 100_000  # aliases can make a short file stand for billions
M = TypeVar("M", bound=BaseModel)


class StudyFile:
    """Scalars are kept as typed, and only the settings' types turn them into numbers or booleans.
    So a cell called `no` or `007` stays text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[tuple[str | int, ...], int] = {}
        try:
            root = yaml.compose(path.read_text(encoding="utf-8-sig"), yaml.SafeLoader)
            if not isinstance(root, yaml.MappingNode):
                raise InputError(f"{path} must be a YAML mapping, with lines such as `key: value`.")
            self.values: dict[str, Any] = self._plain(root, ())
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"{path} cannot be read: {error}") from error
        except RecursionError as error:
            raise InputError(f"{path}: an alias refers to itself.") from error

    def validate(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.values)
        except ValidationError as error:
            known = sorted(set(_keys(model.model_json_schema())))
            # A list whose items were refused is also said to be too short.
            parents = {details["loc"][:-1] for details in error.errors()}
            causes = (
                e for e in error.errors() if e["type"] != "too_short" or e["loc"] not in parents
            )
            lines = [self._explain(details, known) for details in causes]
            raise InputError("\n".join(lines)) from error

    def place(self, *keys: str | int) -> str:
        """The file, and the line of the deepest of these nested keys that it has."""
        found: tuple[str | int, ...] = ()
        for key in keys:
            if (*found, key) in self._lines:
                found = (*found, key)
        return f"{self.path}, line {self._lines[found]}" if found else str(self.path)

    def _plain(self, node: yaml.Node, keys: tuple[str | int, ...]) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:
            raise InputError(f"{self.path} expands to more than {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key_node, value in node.value:
                key, line = str(key_node.value), key_node.start_mark.line + 1
                if key in mapping:
                    raise InputError(f"{self.path}, line {line}: `{key}` is given twice.")
                self._lines[*keys, key] = line
                mapping[key] = self._plain(value, (*keys, key))
            merged = mapping.pop("<<", [])
            for base in merged if isinstance(merged, list) else [merged]:
                if not isinstance(base, dict):
                    raise InputError(f"{self.place(*keys, '<<')}: `<<` takes mappings.")
                mapping = base | mapping
            return mapping
        return None if node.tag.endswith(":null") else node.value

    def _explain(self, error: ErrorDetails, known: Sequence[str]) -> str:
        keys = error["loc"]
        if error["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(keys[-1]).lower(), known, 1)
            hint = f" Did you mean `{close[0]}`?" if close and close != [keys[-1]] else ""
            problem = f"there is no such setting here.{hint}"
        elif error["type"] == "missing":
            problem = "this setting is required."
        elif error["type"] in ("model_type", "model_attributes_type", "dict_type"):
            problem = "expected a mapping, such as {key: value}."
        elif error["type"] == "too_short":
            problem = f"expected at least {error['ctx']['min_length']} here."
        else:
            problem = error["msg"].removeprefix("Value error, ").rstrip(".")
            given = error["input"]
            is_unsaid = isinstance(given, str) and f"pattern {given!r}" not in problem
            problem += f", but it is {given!r}." if is_unsaid else "."
        field = f" `{'.'.join(map(str, keys))}`:" if keys else ""
        return f"{self.place(*keys)}:{field} {problem}"


def from_options(model: type[M], values: dict[str, Any]) -> M:
    """Settings that were given on the command line."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]}: {first['msg']}.") from error


def _keys(schema: dict[str, Any]) -> Iterator[str]:
    for block in (schema, *schema.get("$defs", {}).values()):
        yield from block.get("properties", {})
