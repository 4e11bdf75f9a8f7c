"""Pruning removes what nothing current descends from, and no more."""

import sys
from unittest import mock

import pytest

from eps_dagster.store.ancestry import with_lineage
from eps_dagster.store.locks import building, exclusive_store
from eps_dagster.store.objects import write_atomically
from tests.support.keeping import computed, due, files_under, tables, write_small

SHARD = ("tone", "grid", "voice__ce__steered")


@pytest.fixture
def reseeded(done):
    """`tone` has a second version, with other rollouts."""
    done.old = done.store.shard(done.store.current(*SHARD))
    write_small(done, sampling={"seed": 1})
    done.build(until=None)
    return done


def test_a_study_that_ran_once_has_nothing_to_remove(done):
    assert done.eps("prune", "--yes").out == "There is nothing to remove.\n"


def test_it_lists_first_and_removes_what_it_listed(reseeded, monkeypatch):
    lab, root = reseeded, reseeded.store.root
    before, rows, compared = files_under(root), tables(lab), lab.eps("compare", "tone@1", "tone")
    listing = lab.eps("prune", "--files").out
    assert "superseded in tone/grid" in listing
    assert f"{lab.sql('select count(*) from rollouts')[0][0]} rollouts are nowhere else" in listing
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", mock.Mock(isatty=lambda: True))
        patch.setattr("typer.confirm", mock.Mock(side_effect=[False, True]))
        assert "Nothing was removed" in lab.eps("prune").out
        assert files_under(root) == before
        assert "Removed" in lab.eps("prune").out

    listed = {line.split()[0] for line in listing.splitlines() if line.startswith("eps-data/")}
    assert {f"eps-data/{path}" for path in before.keys() - files_under(root).keys()} == listed
    assert not lab.old.path("answer_states").exists()
    assert (tables(lab), due(lab)) == (rows, {})
    assert compared.status == 0
    assert lab.eps("compare", "tone@1", "tone") == compared
    assert lab.eps("verify").out.endswith("objects. The results are whole.\n")
    assert "missing" not in lab.eps("verify").out
    assert "nothing to remove" in lab.eps("prune").out

    write_small(lab)  # what was dropped must not pass for reusable
    assert lab.build(until=None)["grid"] > 0
    assert lab.old.path("answer_states").exists()


def test_superseded_parents_stay(done):
    write_small(done, gates={"cap_hit": {"on_fail": "halt", "max_share": 1}})
    done.build(until=None)
    store = done.store
    current = store.all_current("tone")
    ancestors, _ = with_lineage(store, current)
    assert len(ancestors) > len(current)
    (store.study_folder("tone") / "history-stats_json.json").unlink()
    assert done.eps("prune", "--yes").status == 0
    assert with_lineage(done.store, current) == (ancestors, {})


@pytest.mark.slow
def test_what_a_comparison_read_of_another_study_stays(done):
    write_small(done, "next", compare_with=["tone"], sampling={"seed": 2})
    done.build("next", until=None)
    read = done.store.shard(done.store.current(*SHARD)).path("rollouts")
    write_small(done, sampling={"seed": 1})
    done.build(until=None)
    assert done.eps("prune", "--yes").status == 0
    assert read.exists()
    assert done.eps("verify").status == done.eps("lineage", "next/transfer").status == 0


def test_files_that_another_study_took_over_stay_reusable(done):
    write_small(done, "twin")
    done.build("twin")
    write_small(done, sampling={"seed": 1})
    done.build(until=None)
    done.eps("prune", "--yes")
    write_small(done, "third")
    assert computed(done.build("third")) == {}
    write_small(done, "fewer", draws={"anchors": 1})
    assert done.build("fewer", until="anchors")["anchors"] == 0


def test_an_unfinished_study_keeps_what_it_may_resume_from(reseeded):
    lab, work = reseeded, reseeded.store.work_folder("key") / "step-3" / "optimiser"
    work.parent.mkdir(parents=True)
    work.write_text("state")
    write_small(lab, draws={"anchors": 3})  # with the first seed, so most of its rows are there
    assert "left alone without --unfinished: tone" in lab.eps("prune", "--yes").out
    assert work.exists() and lab.old.path("rollouts").exists()
    lab.eps("prune", "--yes", "--unfinished")
    assert not work.parents[1].exists() and not lab.old.path("rollouts").exists()


def test_scratch_goes_and_what_is_paid_for_or_the_users_stays(done):
    root = done.store.root
    going = [
        f"objects/ab/.{1:032}.tmp",
        f"studies/tone/grid/.{2:032}.tmp",
        f"objects/00/{'0' * 64}.parquet",
    ]
    staying = ["judge/judge.sqlite", "results/tone/.mine.tmp", "dagster/x", "objects/ab/mine.txt"]
    for name in (*going, *staying):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    before = files_under(root)
    done.eps("prune", "--yes")
    assert before.keys() - files_under(root).keys() == set(going)


def test_it_refuses_beside_a_run_and_in_a_damaged_store(reseeded):
    with building(reseeded.store):
        assert "A run is writing" in reseeded.eps("prune", "--yes").err
    reseeded.store.pointer_path(*SHARD).write_text("")
    outcome = reseeded.eps("prune", "--yes", "--unfinished")
    assert outcome.status == 1 and "eps verify" in outcome.err
    assert reseeded.old.path("rollouts").exists()


@pytest.mark.parametrize("meanwhile", ["nothing", "a run needs them", "a run leaves more"])
def test_the_question_holds_up_no_run_and_only_what_was_shown_goes(reseeded, meanwhile):
    def answer(question):
        with exclusive_store(reseeded.store):  # which raises if any lock is held
            pass
        if meanwhile == "a run needs them":
            write_small(reseeded)
            reseeded.build()
        elif meanwhile == "a run leaves more":
            write_atomically(reseeded.store.work_folder("new") / "state", b"")
        return True

    with mock.patch("typer.confirm", answer), mock.patch("sys.stdin"):
        outcome = reseeded.eps("prune", "--unfinished")
    assert reseeded.old.path("rollouts").exists() == (meanwhile != "nothing")
    assert ("the store has changed" in outcome.err) == (meanwhile == "a run leaves more")
