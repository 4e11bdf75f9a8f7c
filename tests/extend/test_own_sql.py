"""A workspace's own SELECT files are views, wherever ours are."""

import re
from pathlib import Path

import pytest

import eps_dagster

MANUAL = Path(__file__).parents[2] / "docs" / "own-sql.md"


def write(lab, **files):
    (lab.root / "sql").mkdir(exist_ok=True)
    for name, text in files.items():
        (lab.root / "sql" / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_the_manuals_view_serves_the_command_line_and_python(lab):
    lab.write()
    lab.build(until="anchors")
    (query,) = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.S)
    saved_on_windows = f"\ufeff{query};\n-- the end\n".replace("\n", "\r\n")
    total = "select sum(answers)::int as n from Lengths"
    write(lab, **{"Lengths.SQL": saved_on_windows, "all_answers.sql": total})

    assert lab.eps("sql", "select n from all_answers", "--format", "csv").out.split() == ["n", "36"]
    with pytest.warns(eps_dagster.OutOfDateWarning):
        lengths = eps_dagster.open_study("tone").table("lengths").to_pylist()
    assert {(row["cell"], row["answers"]) for row in lengths} == {("voice", 18), ("pet", 18)}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"units.sql": "select 1"}, "already a table called units"),
        ({"a.sql": "select * from b", "b.sql": "select * from a"}, "would read itself"),
        ({"a.sql": "select nothing from units"}, "nothing"),
        ({"a.sql": "select * from nowhere"}, "nowhere"),
        ({"a.sql": "select ("}, "cannot be read"),
        ({"a.sql": ""}, "must hold one SELECT"),
        ({"a.sql": "select 1; copy (select 1) to 'written.csv'"}, "must hold one SELECT"),
        ({"a.sql": "select 'é'".encode("cp1252")}, "not UTF-8"),
        ({'a" as select 1; --.sql': "select 1"}, "a view's name has letters"),
    ],
)
def test_a_faulty_file_is_named_and_stops_no_study(lab, files, cause):
    lab.write()
    write(lab, **files)
    outcome = lab.eps("sql", "select 1")
    message = " ".join(outcome.err.split())
    assert outcome.status and cause in message and ".sql" in "".join(outcome.err.split())
    assert not (lab.root / "written.csv").exists()
    assert lab.build(until="bank")["bank", "computed"] == 2
