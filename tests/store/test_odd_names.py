"""A bank as Excel saves it, with names that other tools take for something else, from the file to
another workspace's tables."""

import csv
import io
import json

import pytest

from tests.support.keeping import due, elsewhere, few_figures
from tests.support.studies import PATTERNS

CELLS = {"no": ("null", "NA", "007"), "../a'b\".日本": ("1.0", "=1+1", "~")}
CARRIERS = {"None": 'Say "tea";\nnow', "1e3": "NaN", "Да/нет": "null"}


@pytest.mark.slow
def test_they_stay_text(lab, tmp_path_factory):
    rows = [
        [cell, value, carrier, f"Be {index}{len(cell)}.", user, PATTERNS[index]]
        for cell, values in CELLS.items()
        for carrier, user in CARRIERS.items()
        for index, value in enumerate(values)
    ]
    path = lab.write()
    path.write_text(path.read_text() + "cells: {no: {pairs: [[null, NA], [NA, 007]]}}\n")
    with path.with_suffix(".csv").open("w", encoding="utf-8-sig", newline="") as file:
        header = ["Cell ", " VALUE", "Carrier", "System", "User", "Pattern"]
        csv.writer(file, delimiter=";").writerows([["My bank"], [], header, [""] * 6, *rows])
    query = "select cell, value, carrier, user from contexts"
    expected = sorted((*row[:3], row[4]) for row in rows)

    with few_figures():
        lab.build(until=None)
        assert sorted(lab.sql(query)) == expected
        assert lab.sql(
            "select distinct value_a, value_b from pairs where cell = 'no' order by 1"
        ) == [("NA", "007"), ("null", "NA")]
        stats = json.loads((lab.store.results_folder("tone") / "stats.json").read_text())
        assert {unit["cell"] for unit in stats["per_cell"].values()} == set(CELLS)
        exported = lab.eps("sql", "select distinct value from contexts", "--format", "csv").out
        assert {"null", "NA", "007", "'=1+1"} <= {
            row[0] for row in csv.reader(io.StringIO(exported))
        }
        assert lab.eps("publish", "tone", "--out", "out").err == ""
        with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
            assert reader.eps("import", lab.root / "out", "--name", "007").err == ""
            assert (sorted(reader.sql(query)), due(reader, "007")) == (expected, {})
