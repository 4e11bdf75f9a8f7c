"""A workspace's `eps_assets.py` adds Dagster assets downstream of a study's."""

import re
from pathlib import Path

import dagster as dg
import pytest

from eps_dagster.definitions import workspace_definitions

MANUAL = Path(__file__).parents[2] / "docs" / "own-assets.md"


def keys(definitions):
    return {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}


def test_the_manuals_asset_follows_a_study_and_reads_its_results(lab):
    lab.write("quickstart")
    lab.build("quickstart", until=None)
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)
    (lab.root / "eps_assets.py").write_text(code)

    definitions = workspace_definitions(lab.workspace)
    (parent,) = keys(definitions)["verdict_table"].deps
    assert (
        parent.asset_key.to_user_string() == "quickstart/stats_json"
        and "quickstart/stats_json" in keys(definitions)
    )
    job = dg.define_asset_job("own", selection=["verdict_table"])
    merged = dg.Definitions.merge(definitions, dg.Definitions(jobs=[job]))
    assert merged.resolve_job_def("own").execute_in_process().success
    assert len((lab.root / "verdicts.csv").read_text().splitlines()) == 1 + 2


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "not_installed"),
        ("def (", "SyntaxError"),
        ("import dagster as dg\n@dg.asset(key=['tone', 'grid'])\ndef mine(): ...", "Duplicate"),
    ],
)
def test_a_faulty_module_shows_as_its_error_beside_the_studies(lab, code, cause):
    lab.write()
    (lab.root / "eps_assets.py").write_text(code)
    specs = keys(workspace_definitions(lab.workspace))
    assert cause in specs["broken_study_files/eps_assets_py"].description
    assert specs["tone/grid"].partitions_def
