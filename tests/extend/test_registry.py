"""A plug-in that is broken, or that clashes with another kind, breaks only its own studies."""

import pytest

from eps_dagster.core.registry import registry
from eps_dagster.definitions import workspace_definitions

KIND = """
from pathlib import Path
from eps_dagster import extend as eps

class Study(eps.Study): ...

class Counts(eps.Step):
    tables = {{"{table}": eps.schema("word")}}

KIND = eps.Kind(
    "{name}",
    [eps.Asset("{asset}", Counts)],
    summary="{asset}",
    settings=eps.CommonSettings,
    study=Study,
    sql=eps.load_project(Path(__file__).parent / "sql"),
)
"""
VIEW = "materialized: view\ngrain: A word.\nkey: [word]\ncolumns: {word: The word.}\n"


def package(name="theirs", asset="counts", table="words"):
    return {"theirs/__init__.py": KIND.format(name=name, asset=asset, table=table)}


def view(name, query):
    return {f"theirs/sql/{name}.sql": query, f"theirs/sql/{name}.yml": VIEW}


def test_a_plug_in_adds_its_stored_tables_and_its_views(lab, install):
    install({"theirs": "theirs:KIND"}, package() | view("said", "select word from counts.words"))
    assert not registry().broken
    assert lab.sql("select count(*) from said, counts.words") == [(0,)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"theirs/__init__.py": "import not_installed"}, "No module named 'not_installed'"),
        ({"theirs/__init__.py": "raise SystemExit(3)"}, "SystemExit(3)"),
        ({"theirs/__init__.py": "KIND = 1"}, "must be a `Kind`"),
        (package(name="other"), "whose name is 'theirs'"),
        (package() | {"theirs/presets/quickstart.yaml": ""}, "has a preset called quickstart"),
        (package(asset="bank", table="pairs"), "stores the table bank.pairs with other columns"),
        (package() | view("units", "select 1 as word"), "already a table called units"),
        (package() | view("said", "select nothing from counts.words"), "said.sql"),
        (package() | view("said", "select word from pooled.words"), "reads pooled.words"),
    ],
)
def test_a_faulty_plug_in_breaks_only_its_own_studies(lab, install, files, cause):
    install({"theirs": "theirs:KIND"}, files)
    lab.write().with_name("mine.yaml").write_text("name: mine\nkind: theirs\n")

    refused = lab.eps("plan", "mine")
    message = " ".join(refused.err.split())
    assert refused.status and "line 2" in message and "The kind `theirs`" in message
    assert cause in registry().broken["theirs"]
    assert lab.study("tone").steps and lab.sql("select count(*) from units") == [(0,)]


def test_dagster_shows_the_study_of_a_broken_plug_in_beside_the_others(lab, install):
    install({"theirs": "theirs:KIND"}, {"theirs/__init__.py": "import not_installed"})
    lab.write().with_name("mine.yaml").write_text("name: mine\nkind: theirs\n")
    specs = workspace_definitions(lab.workspace).resolve_all_asset_specs()
    by_key = {spec.key.to_user_string(): spec for spec in specs}
    assert "tone/grid" in by_key
    assert "not_installed" in by_key["broken_study_files/mine"].description


def test_a_plug_in_cannot_displace_a_built_in_kind(lab, install, caplog):
    install({"patching": "theirs:KIND"}, package(name="patching"))
    assert registry().kinds["patching"].summary == "stats_json"
    assert "another kind has its name" in caplog.text
