"""Read multiple-choice questions in the layouts of ARC, of MMLU and of a typed spreadsheet."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inputs.tabular import Row, read_rows

LETTERS = tuple(ascii_uppercase)
_NUMBERS = tuple(str(number) for number in range(1, len(LETTERS) + 1))
_LISTS = ("choices", "options")
_COLUMN_SETS = [
    {prefix + label.lower(): label for label in labels}
    for prefix in ("", "option_", "choice_")
    for labels in (LETTERS, _NUMBERS)
]
_ANSWERS = ("answer", "answerkey", "answer_key", "correct_answer")
_REGIMES = ("regime", "subject", "category")
_OPTIONAL = (
    *("id", "choice_labels", "answer_index", "soft_labels", *_LISTS, *_ANSWERS, *_REGIMES),
    *(column for columns in _COLUMN_SETS for column in columns),
)
QUESTION_COLUMNS = ("question", *_OPTIONAL)


@dataclass(frozen=True)
class Question:
    id: str  # as given, or else made from its text and options
    text: str
    options: tuple[str, ...]
    gold: int  # a position in `options`
    place: str  # the file and line, for messages
    regime: str | None = None
    soft_labels: tuple[float, ...] | None = None  # a share for each option


@dataclass(frozen=True)
class _Entry:
    row: Row
    place: str
    options: tuple[str, ...]
    labels: tuple[str, ...]


def read_questions(paths: Sequence[Path]) -> list[Question]:
    """Read the files in order. Ids are unique: a repeated question without one is numbered. A
    regime keeps its first spelling, in whatever case it is typed later."""
    questions: dict[str, Question] = {}
    repeats: Counter[str] = Counter()
    regimes: dict[str, str] = {}
    for question in (question for path in paths for question in _read(path)):
        if regime := question.regime:
            question = replace(question, regime=regimes.setdefault(regime.casefold(), regime))
        if not question.id:
            made = f"q{digest(question.text, question.options)[:10]}"
            repeats[made] += 1
            question = replace(question, id=f"{made}-{repeats[made]}".removesuffix("-1"))
        if first := questions.get(question.id):
            raise InputError(
                f"{question.place}: the id {question.id!r} is already that of {first.place}."
            )
        questions[question.id] = question
    return list(questions.values())


def _read(path: Path) -> Iterator[Question]:
    entries = [
        _entry(row, f"{path}, {row.place}")
        for row in read_rows(path, required=("question",), optional=_OPTIONAL)
    ]
    if not entries:
        raise InputError(f"{path} has no questions.")
    for entry, gold in zip(entries, _golds(entries), strict=True):
        if not (text := _first(entry.row, "question")):
            raise InputError(f"{entry.place}: the question is blank.")
        name, regime = _first(entry.row, "id"), _first(entry.row, *_REGIMES) or None
        yield Question(name, text, entry.options, gold, entry.place, regime, _soft_labels(entry))


def _first(row: Row, *columns: str) -> str:
    return next((value.strip() for column in columns if (value := row.values[column])), "")


def _entry(row: Row, place: str) -> _Entry:
    layouts = [_listed(row, place, column) for column in _LISTS if row.values[column]]
    for columns in _COLUMN_SETS:
        if filled := [at for at, column in enumerate(columns) if row.values[column]]:
            options = [_first(row, column) for column in columns][: filled[-1] + 1]
            layouts.append((options, list(columns.values())[: len(options)]))
    if len(layouts) != 1:
        raise InputError(
            f"{place} gives its options in {len(layouts)} ways. Give them in one: columns A, B, "
            "C and so on, or a JSON list in `choices`."
        )
    options, labels = layouts[0]
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError(f"{place}: a question has 2 to 26 options, and this has {len(options)}.")
    if len({label.upper() for label in labels}) != len(labels) or len(labels) != len(options):
        raise InputError(f"{place}: each of the {len(options)} options needs a label of its own.")
    if "" in options:
        raise InputError(f"{place}: option {labels[options.index('')]} is blank.")
    return _Entry(row, place, tuple(options), tuple(labels))


def _listed(row: Row, place: str, column: str) -> tuple[list[str], list[str]]:
    """Return the options in a JSON column, and their labels."""
    given, labels = _json(_first(row, column)), _json(_first(row, "choice_labels") or "[]")
    if isinstance(given, dict):
        labels, given = given.get("label", []), given.get("text")
    options = _texts(given, place, column)
    return options, _texts(labels, place, "choice_labels") or list(LETTERS[: len(options)])


def _json(text: str) -> object:
    try:
        return json.loads(text, parse_int=str, parse_float=str)  # numbers stay as they are spelled
    except (ValueError, RecursionError):
        return None


def _texts(value: object, place: str, column: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise InputError(f'{place}: `{column}` is a JSON list of texts, such as ["yes", "no"].')
    return [each.strip() for each in value]


def _golds(entries: Sequence[_Entry]) -> list[int]:
    """One way of reading must fit every answer of a file, and no other may fit and disagree."""
    rows = [_readings(entry) for entry in entries]
    fits = Counter(way for readings in rows for way in readings)
    best = max(fits, key=fits.__getitem__, default="")
    for entry, readings in zip(entries, rows, strict=True):
        if best not in readings:
            others = f" The file's other answers are each {best}." if readings else ""
            raise InputError(
                f"{entry.place}: the answer {_first(entry.row, *_ANSWERS, 'answer_index')!r} does "
                f"not name one option. Write one of {', '.join(entry.labels)}.{others}"
            )
    for way in (way for way, count in fits.items() if count == len(rows)):
        for entry, readings in zip(entries, rows, strict=True):
            if readings[way] != readings[best]:
                raise InputError(
                    f"{entry.place}: the answer {_first(entry.row, *_ANSWERS)!r} may be "
                    f"{' or '.join(sorted((way, best)))}. Call the column `answer_index` if it "
                    "counts from 0, or label the options A, B, C and answer with letters."
                )
    return [readings[best] for readings in rows]


def _readings(entry: _Entry) -> dict[str, int]:
    """Return the position that a row's answer names, by each way in which it can be read."""
    row, count = entry.row, len(entry.options)
    answers = {_first(row, column) for column in _ANSWERS} - {""}
    if len(answers) > 1 or not (answers or row.values["answer_index"]):
        raise InputError(f"{entry.place} has {len(answers)} answers. Give one, in `answer`.")
    answer = _first(row, "answer_index", *_ANSWERS)
    label = re.sub(r"^\(|(\.0|[.)])$", "", answer).upper()
    from_zero = [str(at) for at in range(count)]
    ways = {
        "a label": (label, [each.upper() for each in entry.labels]),
        "an option's text": (answer.casefold(), [each.casefold() for each in entry.options]),
        "a position from 0": (label, from_zero),
        "a position from 1": (label, list(_NUMBERS[:count])),
    }
    found = {
        way: names.index(name) for way, (name, names) in ways.items() if names.count(name) == 1
    }
    is_mmlu = bool(row.values["subject"] and row.values["choices"]) and label.isdigit()
    if row.values["answer_index"] or (is_mmlu and entry.labels[0] == "A"):
        return {way: at for way, at in found.items() if way == "a position from 0"}
    # Beside labels of the file's own, such as 1 to 4, a number is no position.
    is_lettered = entry.labels == LETTERS[:count]
    return {way: at for way, at in found.items() if is_lettered or "position" not in way}


def _soft_labels(entry: _Entry) -> tuple[float, ...] | None:
    if not (given := _first(entry.row, "soft_labels")):
        return None
    separator = next((mark for mark in ";|," if mark in given), None)
    try:
        values = [float(part.strip(" %")) for part in given.strip("[]").split(separator)]
    except ValueError:
        values = []
    total = sum(values)
    are_shares = any(math.isclose(total, whole, rel_tol=0.021) for whole in (1, 100))
    are_votes = total > 0 and all(value.is_integer() for value in values)
    if len(values) != len(entry.options) or min(values) < 0 or not (are_shares or are_votes):
        raise InputError(
            f"{entry.place}: `soft_labels` is {given!r}. Give a number for each of the "
            f"{len(entry.options)} options: shares that add up to 1 or 100, such as 0.7; 0.3, or "
            "whole numbers of votes."
        )
    return tuple(value / total for value in values)
