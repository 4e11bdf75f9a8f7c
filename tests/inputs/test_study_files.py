"""A fault in a study file or a bank is named with its place, before anything runs."""

import pytest

from eps_dagster.errors import InputError
from tests.support.studies import bank_rows


def edited(lab, old, new):
    path = lab.write()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: patching", "kind: patchin", r"line 1: `kind` must be one of: .*patching"),
        ("name: tone", "name: ../up", r"line 2: `name`"),
        ("name: tone", "name: tone-pilot", "for --pilot"),
        ("name: tone\n", "", "`name`: this setting is required"),
        ("name: tone", "name: tone\nname: again", "line 3: `name` is given twice"),
        ("  grid: 1", "  pe: 1", r"`draws.pe`: .* There are: anchors, grid\."),
        ("slots:", "judge: {kind: local, modle: x}\nslots:", "Did you mean `model`"),
        ("slots:", "cells: {pet: {famly: x}}\nslots:", "Did you mean `family`"),
        ("  grid: 1", "  gird: 1", r"line 11: `draws.gird`: .* Did you mean `grid`"),
        ("  grid: 1", "  grid: 0", "`draws.grid`: .*greater than or equal to 1"),
        ("  grid: 1", "  grid: 1001", "`draws.grid`: .*less than or equal to 1000"),
        ("max_new_tokens: 6", "temperature: .nan", "`sampling.temperature`"),
        ("dtype: float32", "dtype: half", "`model.dtype`: .*but it is 'half'"),
        ("bank: tone.csv", "bank: absent.csv", "line 6: `bank`: there is no file"),
        ("slots:\n- ce", "arms: [shuffled]", "controls for `steered`"),
        ("slots:\n- ce", "slots: [ce", "cannot be read"),
        ("slots:\n- ce", "judge: rules", "`judge`: expected a mapping"),
        ("slots:\n- ce", "compare_with: [tone]", "names the study itself"),
        ("slots:\n- ce", "cells: {vioce: {family: A}}", "no such cell. It has: voice, pet"),
        ("slots:\n- ce", "cells: {pet: {pairs: [[cat, cow]]}}", "two different values"),
        ("slots:\n- ce", "cells: {pet: {level: 3}}", "relative to a `base`"),
        ("slots:\n- ce", "cells: &self {pet: *self}", "refers to itself"),
        ("slots:\n- ce", "cells: {<<: [1]}", "`<<` takes mappings"),
        ("slots:\n- ce", "cells: {[pet]: 1}", "line 7: a key is text"),
        ("slots:\n- ce", "cells: {pet: {family: null}}", "the text `null`, put it in quotes"),
        ("  grid: 1", "\tgrid: 1", "line 11 cannot be read: .* not tabs"),
        ("name: tone", "name:\xa0tone", "no-break space"),
        ("kind: patching", "```yaml\nkind: patching", "Markdown fence"),
        ("bank: tone.csv", 'bank: "C:\\Users\\tone.csv"', "Windows path in single quotes"),
        ("slots:\n- ce", "description: Tone: a study", "holds a colon in quotes"),
    ],
)
def test_a_fault_in_the_study_file(lab, old, new, message):
    path = edited(lab, old, new)
    with pytest.raises(InputError, match=message) as raised:
        lab.workspace.find(str(path))
    assert "tone.yaml" in str(raised.value)


def test_a_study_file_as_windows_saves_it(lab):
    path = lab.write()
    clean = lab.study().design.settings
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert lab.study().design.settings == clean
    path.write_bytes(path.read_text(encoding="utf-8-sig").encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        lab.study()


def test_names_that_yaml_would_take_for_other_types_stay_text(lab):
    rows = [row | {"cell": {"voice": "no", "pet": "007"}[row["cell"]]} for row in bank_rows()]
    path = lab.write(rows=rows)
    path.write_text(path.read_text() + "cells: {no: &a {family: 1.0}, 007: {<<: [*a]}}\n")
    assert lab.study().steps["stats"].partitions() == ["1~2E0", "other"]


def test_names_that_dagster_cannot_tell_apart_clash(lab):
    lab.write("my-tone")
    lab.write("my_tone")
    with pytest.raises(InputError, match="clashes with"):
        lab.study("my-tone")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user": ""}, "line 3: `user` is empty"),
        ({"value": "calm"}, "line 3: .* already have a row, at .*line 2"),
        ({"value": "Calm"}, "differs only in case"),
        ({"pattern": "a{100000000}"}, "line 3: with its repeats written out"),
        ({"pattern": " ^[i-q]"}, "keeps the pattern from ever matching"),
        ({"system": "Be calm."}, "the text is the same as that of value 'calm'"),
        ({"carrier": "solo"}, "has only one value"),
        ({"history": "Hi"}, "line 3: `history` is not JSON"),
        ({"history": '[{"role": "system", "content": "x"}]'}, "goes in `system`"),
        ({"pattern": "(open"}, "line 3: .*regular expression"),
        ({"pattern": ""}, "line 3: the rules judge needs a `pattern`"),
        ({"pattern": "^[a-h]"}, "cannot tell their answers apart"),
    ],
)
def test_a_fault_in_the_bank(lab, change, message):
    rows = bank_rows()
    rows[1] |= change
    lab.write(rows=rows)
    with pytest.raises(InputError, match=message):
        lab.study()


@pytest.mark.parametrize("other", ["the cafe\u0301", "the\xa0café", "the  café"])
def test_names_that_only_look_alike(lab, other):
    rows = bank_rows({"the café": "Tea?", "rain": "Rain?"})
    rows[1]["carrier"] = other
    lab.write(rows=rows)
    with pytest.raises(InputError, match=r"line 3: .* only in its spaces or encoding"):
        lab.study()


def test_a_cell_needs_two_carriers(lab):
    lab.write(rows=bank_rows({"tea": "Tea?"}))
    with pytest.raises(InputError, match="at least two carriers"):
        lab.study()


def test_a_context_beyond_the_window_is_refused_before_any_spend(lab):
    lab.write(sampling={"max_new_tokens": 8190})
    with pytest.raises(InputError, match=r"Context \w+::\w+::tea .* window of 8192"):
        lab.build()
    assert lab.store.all_current("tone") == []


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"id": "./absent"}, "does not exist"),
        ({"id": "."}, "has no config.json"),
        ({"revision": "main"}, "has no revisions"),
    ],
)
def test_a_model_that_is_not_there(lab, model, message):
    lab.write(model=model)
    with pytest.raises(InputError, match=message):
        lab.build()
