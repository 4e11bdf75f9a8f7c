"""Read a user's table as text: CSV, TSV, JSON Lines or Parquet."""

import csv
import difflib
import io
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import eq
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from eps_dagster.errors import InputError

MAX_MEGABYTES = 256
MAX_ROWS, MAX_COLUMNS = 500_000, 2_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
SEPARATORS = ",\t;|"

Record = tuple[str, Mapping[str, object]]  # where it is, and its values by column


@dataclass(frozen=True)
class Row:
    place: str  # such as "line 7"
    values: dict[str, str | None]  # of every known column; None where it is blank or absent


class _FloatWithText(float):
    """A JSON number keeps its text, since as a name `1.10` must not become `1.1`."""

    def __init__(self, text: str) -> None:
        self.text = text


def read_rows(
    path: Path, *, required: Sequence[str], optional: Sequence[str], max_rows: int = MAX_ROWS
) -> list[Row]:
    """Empty rows and the case of column names do not count. A column of the user's own is left
    out, unless its name looks like a misspelling."""
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"{path} is over the limit of {MAX_MEGABYTES} MB.")
    known, suffix = (*required, *optional), path.suffix.lower()
    if suffix == ".parquet":
        source = _parquet(path, known, max_rows)
    elif suffix in (".jsonl", ".ndjson"):
        source = _json_lines(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        source = _delimited(path, required, known)
    else:
        how = " Save the sheet as CSV UTF-8." if suffix in _WORKBOOKS else ""
        raise InputError(f"{path}: a table is a .csv, .tsv, .jsonl or .parquet file.{how}")
    records = list(islice(source, max_rows + 1))
    _limit(path, len(records), max_rows, "rows")

    names = _column_names(path, dict.fromkeys(n for _, record in records for n in record), known)
    if records and (absent := [name for name in required if name not in names.values()]):
        raise InputError(f"{path} has no column {_listed(absent)}.")
    rows = []
    for place, record in records:
        values = {names[name]: _text(value) for name, value in record.items() if name in names}
        if any(values.values()):
            rows.append(Row(place, dict.fromkeys(known) | values))
    return rows


def copy_known_columns(path: Path, known: Collection[str], target: Path) -> list[str]:
    """Write the table without the user's own columns, each row at its place, and return what was
    left out. If that is nothing, nothing is written."""

    def unknown(names: Iterable[str]) -> list[str]:
        own = (name for name in dict.fromkeys(names) if _plain_name(name) not in known)
        return [f"`{name}`" if name.strip() else "a column without a name" for name in own]

    if (suffix := path.suffix.lower()) == ".parquet":
        with pq.ParquetFile(path) as file:
            if left_out := unknown(file.schema_arrow.names):
                schema = pa.schema(f for f in file.schema_arrow if _plain_name(f.name) in known)
                with pq.ParquetWriter(target, schema, compression="zstd") as writer:
                    for batch in file.iter_batches(1024, columns=schema.names):
                        writer.write_batch(batch)
        return left_out

    is_json = suffix in (".jsonl", ".ndjson")
    records = list(_json_lines(path) if is_json else _delimited(path, (), [*known]))
    names = list(dict.fromkeys(name for _, record in records for name in record))
    left_out, kept = unknown(names), [name for name in names if _plain_name(name) in known]
    lines: list[str] = []
    if not is_json:
        given = io.StringIO(_read_text(path)).readlines()
        at, separator, header = _find_header(path, given, (), [*known])
        left_out += ["the lines above its header"] if "".join(given[:at]).strip() else []
        kept = [name for name in header if _plain_name(name) in known]
        lines.append(_csv_line(kept, separator))
    for place, record in records if left_out else ():
        lines += [""] * (int(place.removeprefix("line ")) - 1 - len(lines))
        if is_json:
            lines.append(_json_line({name: record[name] for name in kept if name in record}))
        else:
            lines += _csv_line([str(record.get(name, "")) for name in kept], separator).split("\n")
    if left_out:
        target.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return left_out


def _csv_line(fields: Iterable[str], separator: str) -> str:
    """Every field is quoted, so that a space at its start is never taken for layout."""
    return separator.join('"' + field.replace('"', '""') + '"' for field in fields)


def _json_line(record: Mapping[str, object]) -> str:
    def text(value: object) -> str:
        if isinstance(value, _FloatWithText):
            return value.text
        return json.dumps(value, ensure_ascii=False)

    return "{" + ", ".join(f"{text(name)}: {text(value)}" for name, value in record.items()) + "}"


def _limit(path: Path, count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{path} is over the limit of {most:,} {what}.")


def _column_names(path: Path, given: Mapping[str, None], known: Sequence[str]) -> dict[str, str]:
    _limit(path, len(given), MAX_COLUMNS, "columns")
    names = {name: _plain_name(name) for name in given if _plain_name(name) in known}
    unused = [name for name in known if name not in names.values()]
    for name in (name for name in given if name not in names):
        if close := difflib.get_close_matches(_plain_name(name), unused, 1, cutoff=0.8):
            raise InputError(f"{path}: the column `{name}` is unknown. Is it `{close[0]}`?")
    return names


def _plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _text(value: object) -> str | None:
    if isinstance(value, _FloatWithText):
        return value.text
    if isinstance(value, float) and math.isnan(value):  # how pandas writes a blank
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text.replace("\r\n", "\n") if value is not None and text.strip() else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8, which Excel calls CSV UTF-8."
        ) from error


def _parquet(path: Path, known: Sequence[str], max_rows: int) -> Iterator[Record]:
    """Read a few rows at a time, since a small file can stand for any amount of text."""
    try:
        with pq.ParquetFile(path) as file:
            _limit(path, file.metadata.num_rows, max_rows, "rows")
            columns = list(_column_names(path, dict.fromkeys(file.schema_arrow.names), known))
            records: list[dict[str, object]] = []
            size = 0
            for batch in file.iter_batches(64, columns=columns):
                _limit(path, (size := size + batch.nbytes) // 10**6, MAX_MEGABYTES, "MB, unpacked")
                records += batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    return ((f"row {number}", record) for number, record in enumerate(records, 1))


def _json_lines(path: Path) -> Iterator[Record]:
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    for number, line in enumerate(_read_text(path).split("\n"), 1):
        try:
            record = json.loads(line, parse_float=_FloatWithText) if line.strip() else {}
            json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number} is not JSON: {error}. Each line is one whole object."
            ) from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {number}: each line is one JSON object.")
        if record:
            yield f"line {number}", record


def _delimited(path: Path, required: Sequence[str], known: Sequence[str]) -> Iterator[Record]:
    lines = io.StringIO(_read_text(path)).readlines()
    at, separator, header = _find_header(path, lines, required, known)
    csv.field_size_limit(MAX_MEGABYTES * 10**6)
    # A space at the start of a prompt is a token, unless the header shows that it is only layout.
    is_spaced = all(name.startswith(" ") for name in header[1:])
    reader = csv.reader(
        lines[at + 1 :], delimiter=separator, skipinitialspace=is_spaced, strict=True
    )
    number, names = at + 2, [_plain_name(name) for name in header]
    try:
        for fields in reader:
            if "".join(fields[len(header) :]).strip():
                raise InputError(
                    f"{path}, line {number} has {len(fields)} fields, and the header has "
                    f"{len(header)}. Put text that holds {separator!r} in double quotes."
                )
            if any(fields) and not _repeats(names, fields):
                yield f"line {number}", dict(zip(header, fields, strict=False))
            number = at + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: {error}. Inside a quoted field, write a double quote twice."
        ) from error


def _repeats(header: Sequence[str], fields: Sequence[str]) -> bool:
    return len(fields) == len(header) and all(map(eq, map(_plain_name, fields), header))


def _find_header(
    path: Path, lines: Sequence[str], required: Sequence[str], known: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Find the line and separator that name the most required columns, and then the most known
    ones. A title may stand above that line."""

    def fit(reading: tuple[int, str, list[str]]) -> tuple[int, int]:
        names = set(map(_plain_name, reading[2]))
        return len(names.intersection(required)), len(names.intersection(known))

    readings = (
        (at, separator, next(csv.reader([line[:10_000]], delimiter=separator), []))
        for at, line in enumerate(lines[:50])
        for separator in SEPARATORS
    )
    at, separator, header = max(readings, key=fit, default=(0, ",", []))
    names = [_plain_name(name) for name in header]
    if absent := [name for name in required if name not in names]:
        raise InputError(
            f"{path} has no column {_listed(absent)}. Its header must name {_listed(required)}."
        )
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{path}, line {at + 1}: there are two columns called `{twice}`.")
    return at, separator, header
