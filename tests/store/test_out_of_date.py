"""Every reader says that a study is out of date exactly when `eps plan` has something left."""

import json
import shutil
import warnings

import pytest

from eps_dagster import OutOfDateWarning, open_study
from eps_dagster.cli.queried import queried_studies
from eps_dagster.core import freshness
from eps_dagster.dashboard.addresses import Address, Dagster
from eps_dagster.dashboard.server import ServerLinks
from eps_dagster.dashboard.site import Site
from eps_dagster.kinds.patching.steps.generation import Grid
from eps_dagster.store.objects import file_sha256
from tests.dashboard.visiting import Page
from tests.support.edits import Editor, left_to_do
from tests.support.keeping import files_under

SAID = "tone is out of date: "
QUERY = "select count(*) from rollouts"


def site_of(lab):
    return Site(lab.workspace, ServerLinks(Dagster("http://127.0.0.1:3000")))


def page(site, name, study="tone", **parameters):
    return Page(site.render(Address.of(study, name, parameters))).words


def readers(lab):
    """Each gives its own output. The site and the results are kept, as a user keeps them open."""
    site, results = site_of(lab), open_study("tone")

    def both(*arguments):
        outcome = lab.eps(*arguments)
        return outcome.out + outcome.err

    def publish():
        shutil.rmtree(lab.root / "out", ignore_errors=True)
        return both("publish", "tone", "--out", "out")

    def python():
        with warnings.catch_warnings(record=True, action="always") as caught:
            open_study("tone")
        assert bool(caught) == bool(results.out_of_date)
        return "".join(str(each.message) for each in caught)

    return {
        "status": lambda: both("status", "tone"),
        "status of all": lambda: lab.eps("status").out,
        "sql": lambda: lab.eps("sql", QUERY).err,
        "compare": lambda: both("compare", "tone@1", "tone"),
        "lineage": lambda: lab.eps("lineage", "tone/bank").out,
        "publish": publish,
        "python": python,
        "page": lambda: page(site, "tables"),
        "list of studies": lambda: page(site, "studies", None),
    }


def current_exports(lab):
    folder = lab.store.results_folder("tone")
    return {p: file_sha256(folder / p) for p in files_under(folder) if "out-of" not in p.lower()}


def due_exports(lab, left):
    """Each of these assets has one partition with exports, so its count says whether it is done."""
    steps = {} if left is None else lab.study().steps
    return {
        path: lab.store.current("tone", asset, key).files[name].sha256
        for asset in steps.keys() & {"figures", "stats_json"} - set(left or ())
        for key in steps[asset].partitions()
        for name, path in steps[asset].exports(key).items()
    }


@pytest.mark.slow
def test_every_reader_agrees_with_the_plan_after_random_edits(done, monkeypatch):
    monkeypatch.setattr(freshness, "SETTLED_NS", 20_000_000)  # so that cached answers are given
    editor, asked, history, seen = Editor(done, seed=0), readers(done), [], set()
    for _ in range(12):
        history.append(editor.edit())
        first, *others = editor.rng.sample(sorted(asked), len(asked))
        said, exports = {first: asked[first]()}, current_exports(done)
        has_notice = (done.store.results_folder("tone") / "OUT-OF-DATE.txt").exists()
        said |= {name: asked[name]() for name in others}
        left = left_to_do(done)
        seen.add(is_stale := left != {})

        assert {name: SAID in text for name, text in said.items()} == dict.fromkeys(
            asked, is_stale
        ), history
        assert has_notice == is_stale, history
        assert exports == due_exports(done, left), history
        if left:
            assert all(f"{SAID}{sum(left.values())} of" in text for text in said.values()), history
        if is_stale:
            assert SAID in done.eps("report", "tone", "--out", "site").err
            assert not (done.root / "site").exists()
    assert seen == {True, False}


def test_stale_results_are_given_on_request_and_marked(done):
    Editor(done, 0).set(("sampling", "seed"), 7)
    why = "anchors: seed changed"

    assert done.eps("compare", "tone@1", "tone").status == 2
    assert why in done.eps("compare", "tone@1", "tone", "--stale").out
    assert SAID not in (past := done.eps("compare", "tone@1", "tone@1")).out and not past.status
    assert "OUT OF DATE" in done.eps("lineage", "tone/stats").out
    assert why in json.loads(done.eps("lineage", "tone/stats", "--json").out)["out_of_date"]

    assert done.eps("publish", "tone", "--out", "out", "--unfinished").status == 0
    assert why in (done.root / "out/README.md").read_text()
    assert [path.name for path in (done.root / "out/results").iterdir()] == ["out-of-date"]

    assert done.eps("report", "tone", "--out", "site", "--stale").status == 0
    pages = {path.name: Page(path.read_text()).words for path in done.root.glob("site/*.html")}
    assert len(pages) > 20 and all(why in words for words in pages.values())
    assert "Verdicts out of date" in pages["index.html"]
    assert why in (done.root / "site/OUT-OF-DATE.txt").read_text()


def test_an_upgrade_that_changes_a_step_is_a_reason(done, monkeypatch):
    monkeypatch.setattr(Grid, "version", Grid.version + 1)
    with pytest.warns(OutOfDateWarning, match="grid: the step's code changed") as caught:
        results = open_study("tone")
    assert caught[0].filename == __file__
    assert results.table("units").num_rows == 1


def test_a_store_opens_without_its_study_file_and_says_how_to_remove_the_results(done):
    shutil.rmtree(done.workspace.studies_folder)
    with pytest.warns(OutOfDateWarning, match="its study file is gone"):
        assert open_study("tone").table("units").num_rows == 1
    folders = done.store.study_folder("tone"), done.store.results_folder("tone")
    for command in (["status"], ["plan", "tone"], ["sql", QUERY], ["lineage", "tone/stats"]):
        outcome = done.eps(*command)
        assert f"delete {folders[0]} and {folders[1]}" in outcome.out + outcome.err
        assert "eps run" not in outcome.out + outcome.err

    for folder in folders:
        shutil.rmtree(folder)
    assert done.eps("prune", "--yes").status == 0
    assert done.store.object_files() == [] and done.eps("sql", QUERY).err == ""


def test_a_model_that_is_out_of_reach_is_a_reason_and_no_error(done):
    Editor(done, 0).set(("model", "id"), "./absent")
    assert sum(left_to_do(done).values()) == len(done.store.all_current("tone"))
    outcome = done.eps("status", "tone")
    assert outcome.status == 0 and "out of reach" in outcome.out and "absent" in outcome.out


@pytest.mark.parametrize(
    ("query", "studies"),
    [
        ("select 1", ""),
        ("describe units", ""),
        ("from units", "ab"),
        ("from grid.rollouts", "ab"),
        ("from order_items", "c"),
        ("from gates", "abc"),
        ("from units where study = 'a' and slot = 'ce'", "a"),
        ("from units where study = 'a' or slot = 'ce'", "ab"),
        ("from units where not study = 'a'", "ab"),
        ("from units where study in (select 'a')", "ab"),
        ("with u as (from units where study in ('b')) from u", "b"),
        ("from units x, units y where x.study = 'a'", "ab"),
        ("select (select count(*) from rollouts) from units where study = 'a'", "ab"),
        ("summarize units", "ab"),
        ("from query_table('units')", "abc"),
        ("from units, lateral query_table('order_items')", "abc"),
        ("select from from", "abc"),
    ],
)
def test_a_query_is_about_the_studies_whose_rows_it_can_read(lab, query, studies):
    for folder in ("a/stats", "a/grid", "b/stats", "b/grid", "c/order_items"):
        lab.store.study_folder(folder).mkdir(parents=True)
    assert queried_studies(query, lab.workspace) == list(studies)
