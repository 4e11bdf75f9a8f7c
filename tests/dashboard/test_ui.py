"""Drive `eps ui` itself in a browser: materialise, trace, rerun, check and terminate."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass

import dagster as dg
import pytest

from eps_dagster.resources.dagster_internals import shown_checks
from eps_dagster.resources.instance import open_instance
from tests.dashboard.visiting import HOSTILE, revise
from tests.support.processes import is_listening, two_free_ports
from tests.support.studies import Lab

pytestmark = pytest.mark.slow
PATIENCE_S = 600
PARTITION = "voice__ce__steered"


@dataclass
class Session:
    lab: Lab
    process: subprocess.Popen
    port: int
    page: object

    def open(self, path):
        self.page.goto(f"http://127.0.0.1:{self.port}{path}")

    def finish(self, launch, status=dg.DagsterRunStatus.SUCCESS):
        """Click the button, and wait for the run that it starts."""
        with open_instance(self.lab.store) as instance:
            earlier = instance.get_run_ids()
            launch.click()

            def first_new():
                new = [run for run in instance.get_runs() if run.run_id not in earlier]
                return new and new[-1].is_finished and new[-1]

            run = wait_for(first_new)
        assert run.status == status
        return run


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return result


@pytest.fixture(scope="module")
def ui(built, browser, tmp_path_factory):
    """Dagster has never seen the study, and its grid lacks a draw, which the first run makes."""
    lab, port = Lab(tmp_path_factory.mktemp("ui"), built.model), two_free_ports()
    shutil.copytree(built.root, lab.root, dirs_exist_ok=True)
    revise(lab, draws={"grid": 3})
    (lab.root / "assets.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-Pc", "from eps_dagster.cli.launch import main; main()"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EPS_")}
    environment["EPS_DEVICES"] = "cpu,cpu"  # as on a machine with two GPUs
    process = subprocess.Popen([*command, "ui", "--port", str(port)], cwd=lab.root, env=environment)
    try:
        wait_for(lambda: is_listening(port) or process.poll() is not None)
        context = browser.new_context(viewport={"width": 1280, "height": 1000})
        context.set_default_timeout(120_000)
        session = Session(lab, process, port, context.new_page())
        session.open("/locations/eps/jobs/update_tone/playground")
        session.finish(session.page.get_by_role("button", name="Launch Run"))
        yield session
        context.close()
    finally:
        process.terminate()
        process.wait()


def test_one_click_materialises_the_study_and_its_checks_show_by_partition(ui):
    assert ui.lab.sql("select max(draw) from rollouts where stage = 'grid'") == [(2,)]
    assert ui.lab.sql("select distinct n_draws from f_cells") == [(3,)]

    ui.open("/assets/tone/grid?view=checks&checkDetail=patch_landed")
    ui.page.get_by_text("Execution history").wait_for()
    ui.page.get_by_role("tab", name="Partitions").last.click()
    ui.page.get_by_text("Passed (6)").wait_for()


def test_a_figure_leads_to_an_answer_its_shard_and_back_to_the_run_that_made_it(ui):
    ui.open("/assets/tone/figures?view=partitions&partition=f_by_type")
    image = ui.page.get_by_alt_text("figure").first
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    assert (box := image.bounding_box())["x"] + box["width"] <= 1280
    with ui.page.context.expect_page() as opened:
        ui.page.get_by_role("link", name="figure?name=f_by_type").first.click()
    page = opened.value

    page.get_by_role("link", name="voice · ce").click()
    page.get_by_role("link", name="voice::calm-loud::tea").click()
    page.locator(".steered").get_by_role("link", name="draw 0").click()

    query = "select text from rollouts where rollout_id = 'grid|voice::calm-loud::tea|ce|steered|0'"
    assert [(page.locator("#answer").text_content(),)] == ui.lab.sql(query)
    assert HOSTILE in page.locator("#answer").inner_text()
    manifest = ui.lab.store.current("tone", "grid", PARTITION)
    assert manifest.files["rollouts"].sha256 in page.inner_text("main")
    page.get_by_role("link", name=manifest.origin.run_id).click()
    page.get_by_text("tone__grid").first.wait_for()
    page.close()


def test_one_partition_is_rerun_and_no_other(ui):
    before = {each.partition: each for each in ui.lab.store.all_current("tone", "grid")}
    page = ui.page
    ui.open(f"/assets/tone/grid?view=partitions&partition={PARTITION}")
    page.get_by_text(HOSTILE).first.wait_for()  # in the preview, as text
    assert page.locator("#injected").count() == 0

    page.get_by_role("button", name="Materialize…").click()
    page.get_by_role("dialog").get_by_text("Config", exact=True).click()
    page.get_by_role("button", name="Add config").click()
    page.locator(".CodeMirror").click()
    page.keyboard.insert_text("ops: {tone__grid: {config: {force: true}}}")
    page.get_by_role("button", name="Save config").click()
    run = ui.finish(page.get_by_role("button", name="Launch 1 run"))

    after = ui.lab.store.all_current("tone", "grid")
    (rerun,) = [each for each in after if each.id != before[each.partition].id]
    assert (rerun.partition, rerun.origin.run_id) == (PARTITION, run.run_id)
    assert rerun.details["generated"] == 27


def test_a_check_alone_builds_nothing_and_an_edit_shows_with_no_reload(ui):
    before = ui.lab.store.all_current("tone")
    revise(ui.lab, draws={"anchors": 3, "grid": 3})
    ui.open("/assets/tone/judge_pilot?view=checks&checkDetail=pilot")
    ui.finish(ui.page.get_by_text("Execute", exact=True), dg.DagsterRunStatus.FAILURE)  # it blocks
    ui.page.get_by_text("There is nothing current to judge").first.wait_for()
    assert ui.lab.store.all_current("tone") == before

    with open_instance(ui.lab.store) as instance:
        # An asset after the grid may already fail, with the rerun above as its reason.
        check = dg.AssetCheckKey(dg.AssetKey(["tone", "anchor_gate"]), "up_to_date")
        wait_for(lambda: shown_checks(instance, check) == {None: False})
    ui.open("/assets/tone/anchor_gate?view=checks&checkDetail=up_to_date")
    ui.page.get_by_text("Out of date: needs anchors").first.wait_for()
    revise(ui.lab, draws={"grid": 3})


def test_a_launch_on_a_broken_file_names_the_file_the_line_and_the_key(ui):
    path = ui.lab.workspace.studies_folder / "tone.yaml"
    path.write_text("drawz: 3\n" + (sound := path.read_text()))
    ui.open("/assets/tone/stats_json")
    button = ui.page.get_by_text("Materialize", exact=True)
    run = ui.finish(button, dg.DagsterRunStatus.FAILURE)
    path.write_text(sound)
    ui.open(f"/runs/{run.run_id}")
    ui.page.get_by_text("tone.yaml, line 1: `drawz`").first.wait_for()


def test_terminating_the_run_of_an_asset_ends_the_job_and_its_generation(ui):
    before = ui.lab.store.all_current("tone", "grid")
    revise(ui.lab, draws={"grid": 1000})
    ui.open("/locations/eps/jobs/update_tone/playground")
    with open_instance(ui.lab.store) as instance:
        started = dg.RunsFilter(job_name="tone_grid", statuses=[dg.DagsterRunStatus.STARTED])
        ui.page.get_by_role("button", name="Launch Run").click()
        (run,) = wait_for(lambda: instance.get_runs(started))
        ui.open(f"/runs/{run.run_id}")
        ui.page.get_by_role("button", name="Terminate").click()
        ui.page.get_by_role("dialog").get_by_role("button", name="Terminate 1 run").click()

        wait_for(lambda: all(each.is_finished for each in instance.get_runs(limit=2)))
        ended = {each.job_name: each.status.name for each in instance.get_runs(limit=2)}
    assert ended == {"tone_grid": "CANCELED", "update_tone": "CANCELED"}
    assert any(each in before for each in ui.lab.store.all_current("tone", "grid"))


def test_both_servers_are_on_loopback_only_and_stop_together(ui):
    psutil = pytest.importorskip("psutil")
    family = [parent := psutil.Process(ui.process.pid), *parent.children()]
    sockets = (each for process in family for each in process.net_connections())
    assert {each.laddr for each in sockets if each.status == "LISTEN"} == {
        ("127.0.0.1", ui.port),
        ("127.0.0.1", ui.port + 1),
    }
    taken = ui.lab.eps("ui", "--port", ui.port + 1)
    assert (taken.status, f"Port {ui.port + 1} cannot be used" in taken.err) == (2, True)

    ui.process.terminate()

    assert ui.process.wait() == 0
    wait_for(lambda: not is_listening(ui.port) and not is_listening(ui.port + 1))
