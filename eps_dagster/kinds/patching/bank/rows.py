"""Read a user's bank, a table, YAML or a published `bank.json`, into rows of contexts."""

import json
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from eps_dagster.engine.conversation import Conversation
from eps_dagster.extend import InputError, Shape, Table, read_history
from eps_dagster.inputs.table_files import MAX_MEGABYTES, require_within
from eps_dagster.kinds.patching.bank.expansion import expand
from eps_dagster.kinds.patching.bank.limits import (
    MAX_BANK_CHARACTERS,
    MAX_CARRIERS,
    MAX_CELLS,
    MAX_CONTEXT_CHARACTERS,
    MAX_CONTEXTS,
    MAX_NAME_LENGTH,
    MAX_VALUES,
)
from eps_dagster.kinds.patching.bank.published import cell_settings, read_published_bank
from eps_dagster.kinds.patching.bank.published_rubrics import described_rows
from eps_dagster.kinds.patching.bank.source import SUFFIXES, read_bank_source
from eps_dagster.kinds.patching.settings import CellSettings

NAMES = ("cell", "value", "carrier")
OPTIONAL = ("system", "history", "role_header", "prefill", "descriptor", "pattern", "measure")
BANK = Shape((*NAMES, "user"), OPTIONAL, max_rows=MAX_CONTEXTS)


@dataclass(frozen=True, eq=False)
class BankDesign:
    """A published bank gives these beside its rows. Other banks leave them empty."""

    cells: Mapping[str, CellSettings] = field(default_factory=dict)  # the study file overrides them
    donors: Mapping[tuple[str, str], str] = field(default_factory=dict)  # (arm, pair) -> context


NO_DESIGN = BankDesign()


@dataclass(frozen=True)
class BankRow:
    place: str  # the file and the line, for errors
    cell: str
    value: str
    carrier: str
    conversation: Conversation
    descriptor: str | None
    pattern: str | None
    measure: str | None
    design: BankDesign = NO_DESIGN  # shared by the rows of a bank
    # All but its value and descriptor, as written, for a Python judge.
    columns: tuple[tuple[str, str | None], ...] = field(default=(), compare=False)


def read_bank_rows(path: Path, table: Table | None = None) -> list[BankRow]:
    """`table` is the bank, if it has been opened as one."""
    if table or is_table(path):
        given = (table or Table(path, BANK)).rows()
        rows = _parse_all((f"{path}, {row.place}", row.values) for row in given)
    elif is_yaml(path):
        rows = _parse_all(expand(read_bank_source(path)))
    else:
        rows = _published_rows(path)
    if not rows:
        raise InputError(f"{path} has no rows. A bank has one row for each context.")
    _refuse_look_alikes(rows)
    return rows


def bank_files(path: Path) -> list[Path]:
    """Return the bank's own file, and all that it includes."""
    return read_bank_source(path).paths if is_yaml(path) else [path]


def is_table(path: Path) -> bool:
    """A bank is a table, unless it is YAML or a published `bank.json`, which is one object."""
    if path.suffix.lower() != ".json":
        return not is_yaml(path)
    require_within(path, path.stat().st_size / 1e6, MAX_MEGABYTES, "MB")
    text = path.read_bytes().removeprefix(BOM_UTF8).lstrip()
    try:
        return not (text.startswith(b"{") and json.loads(text).keys() & {"contexts", "pairs"})
    except (ValueError, RecursionError):
        return True  # the table's reader says what is wrong


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _published_rows(path: Path) -> list[BankRow]:
    bank = read_published_bank(path)
    donors = {key: context.id for key, context in bank.donors().items()}
    cells = cell_settings(bank.pairs.values(), bank)
    for name, options in cells.items():
        if options.base not in cells:  # as in a bank that was cut down
            cells[name] = options.model_copy(update={"base": None, "level": None})
    design = BankDesign(cells, donors)
    rows = _parse_all((f"{path}, context {key}", values) for key, values in described_rows(bank))
    order = {name: index for index, name in enumerate(design.cells)}
    rows.sort(key=lambda row: order.get(row.cell, len(order)))
    return [replace(row, design=design) for row in rows]


def _parse_all(contexts: Iterable[tuple[str, Mapping[str, str | None]]]) -> list[BankRow]:
    rows, characters = list[BankRow](), 0
    cells: dict[str, tuple[set[str], set[str]]] = {}
    for place, columns in contexts:
        characters += (own := sum(len(text or "") for text in columns.values()))
        _limit(place, own, MAX_CONTEXT_CHARACTERS, "characters in a context")
        _limit(place, characters, MAX_BANK_CHARACTERS, "characters in a bank")
        rows.append(row := _parse(columns, place))
        values, carriers = cells.setdefault(row.cell, (set(), set()))
        values.add(row.value)
        carriers.add(row.carrier)
        _limit(place, len(rows), MAX_CONTEXTS, "contexts in a bank")
        _limit(place, len(cells), MAX_CELLS, "cells in a bank")
        _limit(place, len(values), MAX_VALUES, "values in a cell")
        _limit(place, len(carriers), MAX_CARRIERS, "carriers in a cell")
    return rows


def _limit(place: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{place}: this is over the limit of {most:,} {what}.")


def _parse(values: Mapping[str, str | None], place: str) -> BankRow:
    def filled(column: str) -> str:
        if (text := values[column]) is None:
            raise InputError(f"{place}: `{column}` is empty. Every context needs one.")
        return text

    def word(column: str) -> str | None:
        return (values[column] or "").strip() or None

    cell, value, carrier = (filled(column).strip() for column in NAMES)
    if max(map(len, (cell, value, carrier))) > MAX_NAME_LENGTH:
        raise InputError(
            f"{place}: cell, value and carrier are names of at most {MAX_NAME_LENGTH} characters. "
            "The text itself belongs in `system`, `history` or `user`."
        )
    conversation = Conversation(
        user=filled("user"),
        system=values["system"],
        history=read_history(values["history"], place),
        role_header=word("role_header"),
        prefill=values["prefill"] or "",
    )
    rules = (word("descriptor"), values["pattern"], word("measure"))
    others = tuple(each for each in values.items() if each[0] not in ("value", "descriptor"))
    return BankRow(place, cell, value, carrier, conversation, *rules, columns=others)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _refuse_look_alikes(rows: list[BankRow]) -> None:
    """A repeated row, or `Pirate` beside `pirate`, would silently change which pairs there are."""
    spellings: dict[tuple[str, ...], tuple[str, BankRow]] = {}
    contexts: dict[tuple[str, ...], BankRow] = {}
    for row in rows:
        for column in NAMES:
            name, scope = getattr(row, column), "" if column == "cell" else row.cell
            spelt, first = spellings.setdefault((column, scope, _folded(name)), (name, row))
            if spelt != name:
                how = "case" if spelt.casefold() == name.casefold() else "its spaces or encoding"
                raise InputError(
                    f"{row.place}: the {column} {name!r} differs only in {how} from {spelt!r} at "
                    f"{first.place}. Spell them alike, or rename one."
                )
        first = contexts.setdefault((row.cell, row.value, row.carrier), row)
        if first is not row:
            raise InputError(
                f"{row.place}: cell {row.cell!r}, value {row.value!r} and carrier {row.carrier!r} "
                f"already have a row, at {first.place}. Remove one, or give it its own carrier."
            )
