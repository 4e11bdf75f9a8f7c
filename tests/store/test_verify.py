"""Damage is named, and the next run rebuilds just what was damaged."""

import random

import pytest

from eps_dagster.judge.database import FILE, create
from eps_dagster.store.objects import Damaged
from tests.support.keeping import computed, due, files_under, tables, write_small

SHARD = ("tone", "grid", "voice__ce__steered")


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 1
    path.write_bytes(data)


def other_digit(path, after):
    text = path.read_text()
    at = text.index(after) + len(after)
    path.write_text(text[:at] + ("1" if text[at] == "0" else "0") + text[at + 1 :])


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "another shape": lambda path: path.write_text('[{"manifest": 1}]'),
}


def named(lab, *study):
    outcome = lab.eps("verify", *study)
    lines = [line.split("  ") for line in outcome.out.splitlines() if "  " in line]
    faults = {lab.root / path: problem for problem, path, what in lines if "no current" not in what}
    assert outcome.status == 1 or not faults
    return faults


def test_a_whole_store_passes_and_is_left_as_it_is(done):
    before = files_under(done.store.root)
    outcome = done.eps("verify")
    assert (outcome.status, outcome.err) == (0, "")
    assert f"Read {len(done.store.object_files())} objects. The results are whole" in outcome.out
    assert files_under(done.store.root) == before


def test_one_changed_bit_is_named_and_just_its_partition_is_rebuilt(done):
    before, path = tables(done), done.store.shard(done.store.current(*SHARD)).path("rollouts")
    flip(path)
    assert due(done) == {}
    assert named(done, "tone") == named(done) == {path: "altered"}
    assert computed(done.build(until=None)) == {"grid": 1}
    assert tables(done) == before
    assert done.eps("verify").status == 0


@pytest.mark.parametrize("damage", [*DAMAGE.values(), lambda p: other_digit(p, '"sha256": "')])
def test_a_damaged_manifest(done, damage):
    lost = done.store.current("tone", "f_cells", "voice")
    before, path = tables(done), done.store.manifest_path(lost.id)
    damage(path)
    assert done.eps("status", "tone").status == 0
    assert "Run `eps verify`" in done.eps("lineage", "tone/figures").err
    assert list(named(done)) == [path]
    assert computed(done.build(until=None)) == {"f_cells": 1}
    assert tables(done) == before
    assert done.eps("verify").status == done.eps("lineage", "tone/figures").status == 0


@pytest.mark.parametrize("damage", [*DAMAGE.values(), lambda p: other_digit(p, '"manifest": "')])
def test_a_damaged_pointer_costs_no_computing(done, damage):
    held, path = done.store.current(*SHARD), done.store.pointer_path(*SHARD)
    damage(path)
    assert list(named(done)) == [path]
    assert computed(done.build(until=None)) == {}
    assert done.store.current(*SHARD) == held
    assert done.eps("verify").status == 0


def test_a_pointer_to_another_partition(done):
    path = done.store.pointer_path(*SHARD)
    path.write_bytes(done.store.pointer_path("tone", "grid", "voice__ce__shuffled").read_bytes())
    assert done.store.current(*SHARD) is None
    assert named(done) == {path: "altered"}


@pytest.mark.parametrize("text", ["", '{"a": [', '{"a": 1}', "[1]", '"text"'])
def test_damaged_notes_are_named_and_stop_nothing(done, text):
    names = ["awaited", "data", "exports", "history-stats_json", "models", "projection", "source"]
    notes = [done.store.study_folder("tone") / f"{name}.json" for name in [*names, "partitions"]]
    for path in [*notes, done.store.root / "format.json"]:
        path.write_text(text)
    assert done.eps("status").status == done.eps("plan", "tone").status == 0
    assert named(done) == dict.fromkeys(notes, "altered")
    assert computed(done.build(until=None)) == {}
    assert done.eps("verify").status == 0


@pytest.mark.slow
def test_any_three_files_at_random(done):
    before, store, rng = tables(done), done.store, random.Random(0)
    for _ in range(3):
        # Of three partitions, since only its manifest says that a file is needed.
        a, b, c = rng.sample([m for m in store.all_current("tone") if m.files], 3)
        chosen = [
            store.root / rng.choice(list(a.files.values())).path,
            store.manifest_path(b.id),
            store.pointer_path("tone", c.asset, c.partition),
        ]
        for path in chosen:
            rng.choice(list(DAMAGE.values()))(path)
        assert set(named(done)) - set(store.results_folder("tone").rglob("*")) == set(chosen)
        done.build(until=None)
        assert (tables(done), due(done), named(done)) == (before, {}, {})


def test_a_file_that_was_dropped_is_no_fault(done):
    done.store.drop(done.store.current(*SHARD).files["answer_states"])
    assert done.eps("verify").status == 0


def test_what_is_superseded_is_named_and_fails_one_check_at_most(done):
    old = done.store.shard(done.store.current(*SHARD))
    write_small(done, sampling={"seed": 1})
    done.build(until=None)
    flip(old.path("rollouts"))
    first, second = done.eps("verify"), done.eps("verify")
    assert (first.status, second.status) == (1, 0)
    assert f"altered  {old.path('rollouts').relative_to(done.root)}" in first.out
    assert "which no current result needs" in second.out


def test_an_edited_copy_is_named(done):
    (copy := done.store.results_folder("tone") / "stats.json").write_text("{}")
    assert named(done) == {copy: "altered"}


def test_the_judges_file_is_checked_and_never_moved(done):
    assert named(done) == {}  # the rules judge has none
    create(done.store.judge_folder)
    path = done.store.judge_folder / FILE
    assert named(done) == {}
    flip(path, 0)
    assert named(done) == {path: "altered"}
    assert path.exists()


def test_reading_an_altered_table_says_what_to_do(done):
    shard = done.store.shard(done.store.current(*SHARD))
    flip(shard.path("rollouts"), -1)
    with pytest.raises(Damaged, match="eps verify"):
        shard.rows("rollouts")


def test_nothing_to_verify_is_not_a_pass(lab):
    assert lab.eps("verify").status == 2
