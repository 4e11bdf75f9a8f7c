"""A results folder shows only what is current, and keeps every file that a user has changed."""

import os
import tarfile

import pytest

from eps_dagster.core.freshness import check
from eps_dagster.errors import Halted
from tests.fixtures.write import FOLDER
from tests.support.edits import Editor
from tests.support.keeping import few_figures, files_under, write_small

NOTICE = "OUT-OF-DATE.txt"


def exported(lab, name="tone"):
    return files_under(lab.store.results_folder(name))


def aside(files):
    return {f"out-of-date/{path}": content for path, content in files.items()}


def test_an_edit_sets_the_results_aside_and_undoing_it_brings_them_back(done):
    before, editor = exported(done), Editor(done, 0)
    editor.edit_bank()
    done.eps("plan", "tone")
    stale = exported(done)
    assert b"bank: bank changed" in stale.pop(NOTICE) and stale == aside(before)

    editor.undo()
    done.eps("plan", "tone")
    assert exported(done) == before
    assert not (done.store.results_folder("tone") / "out-of-date").exists()


def test_a_halted_run_sets_them_aside(done):
    before = exported(done)
    Editor(done, 0).set(("gates", "cap_hit", "on_fail"), "halt")
    with pytest.raises(Halted):
        done.build(until=None)
    stale = exported(done)
    assert b"the cap_hit gate failed" in stale.pop(NOTICE) and stale == aside(before)


def test_a_copy_outlives_its_lost_object(done):
    before = exported(done)["stats.json"]
    done.store.shard(done.store.current("tone", "stats_json", "all")).path("stats.json").unlink()
    check(done.workspace, "tone")
    assert exported(done)["out-of-date/stats.json"] == before


def test_a_changed_file_is_kept_and_the_current_one_put_beside_it(done):
    folder = done.store.results_folder("tone")
    (folder / "stats.json").write_text("mine")
    done.build(until=None)
    assert exported(done)["stats.json"] == b"mine" and "stats.new.json" not in exported(done)

    write_small(done, stats={"min_pairs": 4})
    assert "stats.json was changed by hand" in done.eps("status", "tone").err
    assert b"\n  stats.json\n" in exported(done)[NOTICE]
    done.build(until=None)
    assert b'"min_pairs": 4' in exported(done)["stats.new.json"]
    assert "the current version is stats.new.json" in check(done.workspace, "tone").kept[0]
    assert done.eps("prune", "--yes").status == 0 and exported(done)["stats.json"] == b"mine"

    (folder / "stats.json").unlink()
    assert check(done.workspace, "tone").kept == []
    assert b'"min_pairs": 4' in exported(done)["stats.json"]
    assert "stats.new.json" not in exported(done)


def test_a_changed_file_is_kept_when_the_study_stops_making_it(done):
    figure = "figures/f_by_type.png"
    (done.store.results_folder("tone") / figure).write_text("mine")
    with few_figures(slice(2, 3)):
        done.build(until=None)
    assert {path for path in exported(done) if "f_by_type" in path} == {figure}


def test_an_import_keeps_a_file_that_is_in_its_way(done):
    assert done.eps("publish", "tone", "--out", "out").status == 0
    (folder := done.store.results_folder("theirs")).mkdir()
    (folder / "stats.json").write_text("mine")
    assert done.eps("import", "out", "--name", "theirs").status == 0
    assert exported(done, "theirs")["stats.json"] == b"mine"
    assert exported(done, "theirs")["stats.new.json"] == exported(done)["stats.json"]


def test_a_sheet_that_was_filled_in_in_a_format_1_store_is_kept(lab):
    with tarfile.open(FOLDER / "format-1.tar.xz") as archive:
        archive.extractall(lab.root, filter="data")
    sheet = lab.store.results_folder("moral") / "rating_sheet.csv"
    sheet.write_bytes(filled := sheet.read_bytes().replace(b",,,", b",yes,,"))
    assert b",yes,," in filled

    lab.build("moral", until="invariance_stories")
    (lab.root / "studies/moral.yaml").unlink()
    assert "rating_sheet.csv was changed" in check(lab.workspace, "moral").kept[0]
    assert sheet.read_bytes() == filled
    assert "out-of-date/stats.json" in exported(lab, "moral")  # which nobody had changed


@pytest.mark.parametrize("has_hashes", [True, False])
def test_a_report_replaces_no_changed_file(lab, has_hashes):
    write_small(lab)
    lab.build(until="bank")
    command, site = ("report", "tone", "--out", "site", "--stale"), lab.root / "site"
    site.mkdir()
    (site / "index.html").write_text("as it was written")
    (site / "last.html").touch()
    (site / ".eps-report").write_text("index.html\nlast.html\n")
    if has_hashes:
        assert lab.eps(*command).status == 0
    (site / "index.html").write_text("mine")
    os.utime(site / "index.html", ns=(0, (site / ".eps-report").stat().st_mtime_ns + 1))
    before = files_under(site)

    outcome = lab.eps(*command)
    assert outcome.status == 2 and "changed by hand: site/index.html" in outcome.err
    assert files_under(site) == before
