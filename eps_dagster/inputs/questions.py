"""Read multiple-choice questions, as published or as typed into a spreadsheet."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inputs.tabular import Row, Shape, Table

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
_LAYOUTS = (
    # MMLU's own files, which have no header
    {"question": "{#1}", "a": "{#2}", "b": "{#3}", "c": "{#4}", "d": "{#5}", "answer": "{#6}"},
    {  # ARC, CommonsenseQA and OpenBookQA, as their authors publish them
        "question": "{question.stem}",
        "choices": "{question.choices.text}",
        "choice_labels": "{question.choices.label}",
    },
    {"question": "{activity_label}: {ctx}"},  # HellaSwag
    {"question": "{ctx}"},
    {"choices": "{endings}", "answer_index": "{label}"},
    {"a": "{ans0}", "b": "{ans1}", "c": "{ans2}", "answer_index": "{label}"},  # BBQ
    # TruthfulQA, on the Hub and in its repository
    {"choices": "{mc1_targets.choices}", "answer_flags": "{mc1_targets.labels}"},
    {"choices": "{mc1_targets.keys}", "answer_flags": "{mc1_targets.values}"},
    {"answer": "{correct}"},  # AQuA
    {"answer": "{label}"},  # AGIEval
    {"passage": "{article}"},  # RACE
    {"passage": "{context}"},  # BBQ
)
QUESTIONS = Shape(
    required=(
        "question",
        (*_LISTS, *(next(iter(columns)) for columns in _COLUMN_SETS)),
        (*_ANSWERS, "answer_index", "answer_flags"),
    ),
    optional=(
        *("id", "passage", "choice_labels", "soft_labels", *_REGIMES),
        *(column for columns in _COLUMN_SETS for column in columns),
    ),
    layouts=_LAYOUTS,
    last_field="[A-Da-d]",
)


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


def read_questions(tables: Sequence[Table]) -> list[Question]:
    """Read the files in order. Ids are unique: a repeated question without one is numbered. A
    regime keeps its first spelling, in whatever case it is typed later."""
    questions: dict[str, Question] = {}
    repeats: Counter[str] = Counter()
    regimes: dict[str, str] = {}
    prompts: dict[tuple[str, ...], Question] = {}
    for question in (question for table in tables for question in _read(table)):
        twin = prompts.setdefault((question.text, *sorted(question.options)), question)
        if twin.options[twin.gold] != question.options[question.gold]:
            raise InputError(
                f"{question.place} has the question and options of {twin.place}, and another right "
                "answer. If a further column tells them apart, map it to `passage` under "
                "`columns`. If not, remove one."
            )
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


def _read(table: Table) -> Iterator[Question]:
    entries = [_entry(row, f"{table.path}, {row.place}") for row in table.rows()]
    if not entries:
        raise InputError(f"{table.path} has no questions.")
    for entry, gold, options in zip(entries, _golds(entries), _unlettered(entries), strict=True):
        if not _first(entry.row, "question"):
            raise InputError(f"{entry.place}: the question is blank.")
        text = f"{_first(entry.row, 'passage')}\n\n{_first(entry.row, 'question')}".lstrip()
        name, regime = _first(entry.row, "id"), _first(entry.row, *_REGIMES) or None
        yield Question(name, text, options, gold, entry.place, regime, _soft_labels(entry))


def _unlettered(entries: Sequence[_Entry]) -> Iterator[tuple[str, ...]]:
    """Take off each option's own letter, as in "A)12". "B. subtilis" and "C. elegans" look the
    same, so a letter with a dot counts only in a file where most questions have letters."""

    def rests(entry: _Entry, marks: str) -> list[str | None]:
        starts = (rf"(?is)(?:\(?{letter}[{marks}]\s*)+(.+)" for letter in LETTERS)
        return [
            (found := re.fullmatch(*each)) and found[1]
            for each in zip(starts, entry.options, strict=False)
        ]

    is_usual = 2 * sum(all(rests(entry, ").:")) for entry in entries) > len(entries)
    for entry in entries:
        found = rests(entry, ").:" if is_usual else ")")
        found = found if is_usual or all(found) else [None] * len(found)
        yield tuple(rest or option for rest, option in zip(found, entry.options, strict=True))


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
    if row.values["answer_flags"]:
        row, options = _flagged(row, place, options)
        labels = list(LETTERS[: len(options)])
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError(f"{place}: a question has 2 to 26 options, and this has {len(options)}.")
    if len({label.upper() for label in labels}) != len(labels) or len(labels) != len(options):
        raise InputError(f"{place}: each of the {len(options)} options needs a label of its own.")
    if "" in options:
        raise InputError(f"{place}: option {labels[options.index('')]} is blank.")
    return _Entry(row, place, tuple(options), tuple(labels))


def _flagged(row: Row, place: str, options: Sequence[str]) -> tuple[Row, list[str]]:
    """Turn a 0 or 1 for each option into `answer_index`. A blank wrong option is no option."""
    flags = _json(_first(row, "answer_flags"))
    marks = [str(flag).lower() for flag in flags] if isinstance(flags, list) else []
    is_right = [mark in ("1", "true") for mark in marks if mark in ("0", "1", "false", "true")]
    if not (len(marks) == len(is_right) == len(options) and sum(is_right) == 1):
        raise InputError(f"{place}: `answer_flags` has a 0 for each wrong option, and one 1.")
    kept = [(text, right) for text, right in zip(options, is_right, strict=True) if text or right]
    gold = [right for _, right in kept].index(True)
    return replace(row, values=row.values | {"answer_index": str(gold)}), [text for text, _ in kept]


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
