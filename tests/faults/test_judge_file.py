"""The loss of the judge's file is noticed, and need not cost anything."""

import os
import shutil
from contextlib import chdir
from unittest import mock

import pytest

from eps_dagster.core.progress import Progress
from eps_dagster.execution.materialise import materialise
from eps_dagster.inference import model_host
from eps_dagster.judge import spending
from eps_dagster.judge.database import FILE, JudgeFileDamaged, create
from eps_dagster.resources.bundle import Resources
from tests.support.anthropic_server import AnthropicServer, checksum_score
from tests.support.keeping import elsewhere, write_small
from tests.support.stand_in import StandIn
from tests.support.studies import Lab

JUDGE = {"kind": "anthropic", "transport": "sync"}
WAY_ON = "eps verify --rebuild-judge"


def fair(ask):
    return checksum_score(ask.question + ask.response) if " reply" in ask.question else 95


def made_anew(folder):
    (folder / FILE).unlink()
    create(folder)


LOSSES = {
    "deleted": lambda folder: (folder / FILE).unlink(),
    "folder deleted": shutil.rmtree,
    "empty": lambda folder: os.truncate(folder / FILE, 0),
    "cut in half": lambda folder: os.truncate(folder / FILE, (folder / FILE).stat().st_size // 2),
    "made anew": made_anew,
}


@pytest.fixture(scope="module")
def _paid(tmp_path_factory, model_folder):
    lab = Lab(tmp_path_factory.mktemp("paid"), model_folder)
    with (
        chdir(lab.root),
        AnthropicServer(fair) as server,
        mock.patch.dict(os.environ, server.environment),
        mock.patch.object(model_host, "load", StandIn),
        mock.patch("eps_dagster.resources.model._HOST", model_host.ModelHost()),
    ):
        write_small(lab, judge=JUDGE)
        lab.build(until="anchor_gate")
        shutil.copy(lab.store.judge_folder / FILE, lab.root / "backup")
        lab.build(until="judge_scores")
    return lab.root


@pytest.fixture
def paid(lab, _paid, server):
    shutil.copytree(_paid, lab.root, dirs_exist_ok=True)
    return lab


def judge_again(lab, name="tone"):
    study = lab.study(name)
    step = study.steps["judge_scores"]
    services = Resources.on(lab.store).services(study, Progress(), force=True, run_id="")
    return list(materialise(study, step, step.partitions(), services))


def without_its_note(lab):
    """The manifests alone then tell what was paid."""
    (lab.store.study_folder("tone") / "paid.json").unlink()


@pytest.mark.parametrize("has_note", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_is_named_and_the_file_is_rebuilt_for_nothing(paid, server, loss, has_note):
    spent_usd = spending(paid.store.judge_folder, "tone").spent_usd
    scores = [paid.store.shard(c.manifest).rows("scores") for c in judge_again(paid)]
    if not has_note:
        without_its_note(paid)
    assert paid.eps("verify").status == 0
    LOSSES[loss](paid.store.judge_folder)

    checked = paid.eps("verify")
    assert checked.status == 1 and FILE in checked.out and WAY_ON in checked.out
    with pytest.raises(JudgeFileDamaged, match=WAY_ON):
        judge_again(paid)

    assert paid.eps(*WAY_ON.split()[1:]).status == 0
    restored_usd = spending(paid.store.judge_folder, "tone").spent_usd
    assert restored_usd == pytest.approx(spent_usd) if has_note else restored_usd >= spent_usd
    assert [paid.store.shard(c.manifest).rows("scores") for c in judge_again(paid)] == scores
    assert not server.bought


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["folder deleted", "cut in half"])
def test_every_command_that_reads_it_says_so_in_one_line(paid, loss):
    LOSSES[loss](paid.store.judge_folder)
    for command in ("status tone", "plan tone", "run tone --asset anchor_scores --force"):
        outcome = paid.eps(*command.split())
        assert outcome.status == 1, command
        assert outcome.err.splitlines()[-1].endswith(WAY_ON) and "Traceback" not in outcome.err


def test_an_old_backup_is_noticed_and_brought_up_to_date(paid, server):
    spent_usd = spending(paid.store.judge_folder, "tone").spent_usd
    shutil.copy(paid.root / "backup", paid.store.judge_folder / FILE)
    assert "lacks judgements that tone paid for" in paid.eps("verify").out
    assert paid.eps("verify", "--rebuild-judge").status == 0
    assert spending(paid.store.judge_folder, "tone").spent_usd == pytest.approx(spent_usd)
    judge_again(paid)
    assert not server.bought


def test_another_study_does_not_buy_what_the_lost_file_held(paid, server):
    without_its_note(paid)
    shutil.rmtree(paid.store.judge_folder)
    write_small(paid, "copy", judge=JUDGE, samples={"judge_pilot": 60})
    with pytest.raises(JudgeFileDamaged):
        paid.build("copy", until="judge_pilot")
    assert not server.bought


def test_an_imported_study_has_no_file_to_lose_until_it_pays(paid, server, tmp_path_factory):
    server.respond = fair
    assert paid.eps("publish", "tone", "--out", "out", "--unfinished").status == 0
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        assert reader.eps("import", paid.root / "out").status == 0
        for command in ("verify", "status", "plan"):
            assert reader.eps(command, "tone").status == 0
        judge_again(reader)
        assert server.bought and reader.eps("verify").status == 0
        shutil.rmtree(reader.store.judge_folder)
        assert reader.eps("verify").status == 1
