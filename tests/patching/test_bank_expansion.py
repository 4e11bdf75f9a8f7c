"""A YAML bank gives the rows that a table would, or an error that names the file and the key."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from eps_dagster.engine.conversation import Message
from eps_dagster.errors import InputError
from eps_dagster.kinds.patching.bank.rows import bank_files, read_bank_rows

QUESTIONS = """\
carriers:
  plain: {q1: Why, q2: How}
"""
BANK = """\
include: [parts/questions.yaml]
acknowledgement: Noted.
types:
  tone:
    carriers: [plain]
    system: You help.
    values:
      warm: {system: Be warm., descriptor: "a warm reply to {user}", pattern: dear}
      flat: {descriptor: a flat reply, measure: otherwise}
    by_carrier:
      q2: {warm: How then}
  shown:
    carriers: [plain]
    rubrics_from: tone
    values:
      warm: {history: [{user: Hi, assistant: Hello dear}]}
      flat: {history: [{user: Hi, assistant: Hello}]}
  year:
    carriers: [plain]
    values:
      early: {stated: It is 1900.}
      late: {stated: It is 2000.}
conflict:
  tone: {instruction: tone, demonstration: shown}
recency:
  year: [2]
fillers: [{user: Ping, assistant: Pong}, {user: Tick, assistant: Tock}]
load:
  year: {levels: [2], items: [It is May., It is noon.]}
  tone: {levels: [3], items: [Be fair., Be quick.]}
"""


def write(folder, bank=BANK, questions=QUESTIONS):
    (folder / "parts").mkdir()
    (folder / "parts" / "questions.yaml").write_text(questions)
    (folder / "bank.yaml").write_text(bank)
    return folder / "bank.yaml"


def test_a_type_expands_to_the_rows_of_a_table(tmp_path):
    warm = {"value": "warm", "system": "You help. Be warm.", "pattern": "dear"}
    flat = {"value": "flat", "system": "You help.", "measure": "otherwise"}
    table = [
        warm | {"carrier": "q1", "user": "Why", "descriptor": "a warm reply to Why"},
        flat | {"carrier": "q1", "user": "Why", "descriptor": "a flat reply"},
        warm | {"carrier": "q2", "user": "How then", "descriptor": "a warm reply to How then"},
        flat | {"carrier": "q2", "user": "How", "descriptor": "a flat reply"},
    ]
    path = tmp_path / "bank.jsonl"
    path.write_text("".join(json.dumps(row | {"cell": "tone"}) + "\n" for row in table))
    expanded = [row for row in read_bank_rows(write(tmp_path)) if row.cell == "tone"]
    assert [replace(row, place="") for row in expanded] == [
        replace(row, place="") for row in read_bank_rows(path)
    ]
    assert expanded[1].place.endswith("bank.yaml, line 9: `types.tone.values.flat`, carrier q1")


def test_recency_and_load_put_the_target_first(tmp_path):
    first = {row.cell: row.conversation for row in reversed(read_bank_rows(write(tmp_path)))}
    told = [message.content for message in first["recency_year_d2"].history]
    assert told == ["It is 1900.", "Noted.", "Ping", "Pong"]
    assert first["load_year_l2"].history == (
        Message("user", "It is 1900. It is May."),
        Message("assistant", "Noted."),
    )
    assert first["load_tone_l3"].system == "1. You help. Be warm.\n2. Be fair.\n3. Be quick."


def test_the_manuals_example_expands(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "full-bank.md").read_text(encoding="utf-8")
    rows = read_bank_rows(write(tmp_path, page.split("```yaml")[1].split("```")[0]))
    assert [row.cell for row in rows] == ["city"] * 6 + ["load_city_l3"] * 6


def test_files_that_include_each_other_are_read_once(tmp_path):
    path = write(tmp_path, questions=QUESTIONS + "include: [../bank.yaml]\n")
    assert bank_files(path) == [tmp_path / "parts" / "questions.yaml", path]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pattern: dear", "patern: dear", "line 8: `types.tone.values.warm.patern`: .*`pattern`"),
        ("pattern: dear", "pattern: (dear", "`types.tone.values.warm.pattern`: .*not a regular"),
        ("otherwise", "format:table", "line 9: `types.tone.values.flat.measure`: .*bullets"),
        ("Be warm.", "' '", "`types.tone.values.warm.system`: expected some text"),
        ("recency:", "recently:", "line 25: `recently`: .*`recency`"),
        ("parts/questions", "questions", "line 1: `include`: there is no file"),
        ("[plain]", "[plane]", "line 5: `types.tone.carriers`: 'plane' .* There are: plain"),
        ("[plain]", "[plain, plain]", "`types.tone.carriers`: two of these sets .* 'q1'"),
        ("q2: {warm", "q3: {warm", "line 11: `types.tone.by_carrier.q3`: .* q1, q2"),
        ("q2: {warm", "q2: {hot", "`types.tone.by_carrier.q2.hot`: .* warm, flat"),
        ("from: tone", "from: shown", "`types.shown.rubrics_from`: .* tone, year"),
        ("from: tone", "from: year", "`types.shown.rubrics_from`: 'warm' is not a value of 'year'"),
        ("acknowledgement: Noted.", "", "`types.year.values.early`: .*`acknowledgement`"),
        ("instruction: tone", "instruction: tune", "line 24: `conflict.tone.instruction`: 'tune'"),
        ("demonstration: shown", "demonstration: year", "`conflict.tone`: .*the same values"),
        ("demonstration: shown", "demonstration: tone", "`conflict.tone.demonstration`: .*history"),
        ("year: [2]", "years: [2]", "line 26: `recency.years`: 'years' is not a type"),
        ("year: [2]", "year: [4]", "`recency.year`: depth 4 needs 3 `fillers`, and there are 2"),
        ("year: [2]", "year: [1]", "`recency.year.0`: .*greater than or equal to 2"),
        ("year: [2]", "year: [2, 2]", "`recency.year`: .*second cell called 'recency_year_d2'"),
        ("levels: [2]", "levels: [4]", "line 29: `load.year.items`: level 4 needs 3 items"),
        ("year: {levels", "shown: {levels", "`load.shown`: .*`stated` or `system`"),
        ("late:", "Early:", "`types.year.values.Early`, carrier q1: .*differs only in case"),
        (
            "types:",
            "carriers: {plain: {q9: Who}}\ntypes:",
            "line 3: `carriers.plain`: it is also given at .*questions.yaml, line 2",
        ),
    ],
)
def test_an_error_names_the_file_and_the_key(tmp_path, old, new, message):
    path = write(tmp_path, BANK.replace(old, new, 1))
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}, .*{message}"):
        read_bank_rows(path)


def test_an_error_in_an_included_file_names_that_file(tmp_path):
    path = write(tmp_path, questions=QUESTIONS.replace("How", "{usr: How}"))
    with pytest.raises(InputError, match=r"questions\.yaml, line 2: `carriers\.plain\.q2\.usr`"):
        read_bank_rows(path)


def test_every_context_needs_a_question(tmp_path):
    path = write(tmp_path, questions=QUESTIONS.replace("How", "{}"))
    with pytest.raises(InputError, match=r"`types\.tone\.values\.flat`: .*no question .* 'q2'"):
        read_bank_rows(path)


def test_a_bank_needs_types(tmp_path):
    with pytest.raises(InputError, match=r"bank\.yaml: a bank needs `types`"):
        read_bank_rows(write(tmp_path, QUESTIONS))
