"""A store on a disk that fills, under a path that a URL would mangle, or behind a lock."""

import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from eps_dagster.judge import database
from eps_dagster.store import locks
from eps_dagster.store.store import Store
from tests.faults.conftest import Trial
from tests.support.processes import one_error, tables, wait_for

BANK = ("run", "tone", "--asset", "bank")


def mount(*arguments):
    return subprocess.run(["mount", *arguments], capture_output=True, check=False).returncode == 0


@contextmanager
def small_disk(folder, kilobytes):
    folder.mkdir()
    if not mount("-t", "tmpfs", "-o", f"size={kilobytes}k", "tmpfs", folder):
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("kilobytes", [150, 2000])
def test_a_really_full_disk_gets_one_line_and_the_next_run_goes_on(trial, kilobytes):
    with small_disk(folder := trial.workspace.store.root, kilobytes):
        run = trial.start()
        assert run.wait() == 1, run.output
        assert one_error(run.output).startswith("Error: The disk is full")
        assert mount("-o", "remount,size=200m", folder)
        trial.finish()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_library_that_rewraps_the_systems_error_gets_the_same_line(lab, monkeypatch):
    def write_weights(*arguments):
        try:
            Path("/dev/full").write_bytes(b"weights")
        except OSError as error:
            raise RuntimeError(f"Error while serializing: {error}") from None

    monkeypatch.setattr("eps_dagster.cli.status.show_status", write_weights)
    outcome = lab.eps("status")
    assert outcome.status == 1 and one_error(outcome.err).startswith("Error: The disk is full")


@pytest.mark.slow
def test_a_damaged_history_gets_one_line_whose_advice_works(trial):
    assert trial.start(BANK).wait() == 0
    home = trial.workspace.store.root / "dagster"
    (home / "history" / "runs.db").write_bytes(b"not a database" * 100)
    run = trial.start(BANK)
    assert run.wait() == 1, run.output
    assert f"delete {home / 'history'} and {home / 'schedules'}," in one_error(run.output)
    for name in ("history", "schedules"):
        shutil.rmtree(home / name)
    assert trial.start(BANK).wait() == 0


@pytest.mark.parametrize("name", ["why?", "w%20x [a]", 'it\'s "100%" #1 *é $HOME'])
@pytest.mark.slow
def test_any_path_holds_a_workspace(tmp_path, clean, name):
    trial = Trial(tmp_path / "parent" / name, clean)
    run = trial.start(BANK, XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert run.wait() == 0, run.output
    assert tables(trial.workspace)["donors"] == clean.tables["donors"]
    assert [path.name for path in trial.root.parent.iterdir()] == [name]
    assert (trial.workspace.store.root / "dagster" / "history" / "runs.db").exists()


@pytest.mark.slow
def test_a_path_that_no_link_can_stand_in_for_is_refused(tmp_path, clean):
    trial = Trial(tmp_path / "why?", clean)
    run = trial.start(BANK, XDG_CACHE_HOME=str(trial.root / "cache"))
    assert run.wait() == 2 and "Dagster misreads `?`" in one_error(run.output)
    assert not list(tmp_path.rglob("*.db")) and list(tmp_path.iterdir()) == [trial.root]


LOCKS = {
    "eps prune": (locks.exclusive_store, locks.building),
    "another process": (lambda store: locks.exclusive_lock(store, "task"),) * 2,
    "using the judge": (lambda store: database.writing(store.judge_folder, "provider"),) * 2,
}


@pytest.mark.parametrize("told", LOCKS)
def test_a_wait_on_a_lock_says_so(tmp_path, monkeypatch, caplog, told):
    store, (held, wanted) = Store(tmp_path), LOCKS[told]

    def take():
        with wanted(store):
            pass

    waiter = threading.Thread(target=take)
    with held(store):
        monkeypatch.setattr(locks, "SILENT_WAIT_S", 0.01)
        waiter.start()
        wait_for(lambda: caplog.messages, "the notice")
    waiter.join()
    assert len(caplog.messages) == 1 and told in caplog.text
