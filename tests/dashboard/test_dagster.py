"""What Dagster is told, without its web server."""

import re

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from assets.events import Reporter
from assets.factory import study_assets
from eps_dagster.definitions import study_definitions, workspace_definitions
from eps_dagster.pipeline.materialise import Commit
from resources.bundle import Resources
from tests.dashboard.visiting import HOSTILE, revise


def report(lab, instance, *assets):
    """Tell Dagster of these assets' current partitions, as a run of each would."""
    study, events = lab.study(), []
    for asset in assets or study.steps:
        reporter = Reporter(study, study.steps[asset], instance, lab.store)
        for manifest in lab.store.all_current("tone", asset):
            events.append(next(reporter.events(Commit(manifest, "computed"))))
            instance.report_runless_asset_event(events[-1])
    return events


def unsynced(lab, instance):
    study = lab.study()
    graph = dg.Definitions(assets=study_assets(study), resources=Resources.on(lab.store).by_key())
    resolver = CachingStaleStatusResolver(
        instance, graph.resolve_asset_graph(), LoadingContextForTest(instance)
    )
    return {
        name
        for name, step in study.steps.items()
        for key in (step.partitions() if step.is_partitioned else [None])
        if resolver.get_status(dg.AssetKey(["tone", name]), key) != StaleStatus.FRESH
    }


@pytest.mark.slow
def test_unsynced_is_raised_on_stale_partitions_and_on_no_others(copy):
    def rebuild(until):
        counts = copy.build(until=until)
        changed = [n for n in copy.study().steps if counts[n, "computed"] or counts[n, "reused"]]
        report(copy, instance, *changed)
        return changed

    with dg.instance_for_test() as instance:
        report(copy, instance)
        report(copy, instance, "grid", "anchor_gate", "bank")  # the same content again
        assert unsynced(copy, instance) == set()

        # The bank and the gates before the grid change, in files that the grid does not read.
        bank = copy.workspace.studies_folder / "tone.csv"
        bank.write_text(bank.read_text().replace("a calm reply", "a quiet reply"))
        changed = rebuild(until=None)
        assert {"bank", "anchor_gate"} <= set(changed)
        assert "grid" not in changed
        assert unsynced(copy, instance) == set()

        revise(copy, draws={"grid": 3})
        rebuild(until="grid")
        assert unsynced(copy, instance) >= {"judge_scores", "f_act"}


def test_answers_reach_dagster_as_plain_cells_and_never_as_markdown(copy, visitor):
    with dg.instance_for_test() as instance:
        events = report(copy, instance, "bank", "grid", "figures")

    values = [value for event in events for value in event.metadata.values()]
    cells = [r.data for v in values if isinstance(v, dg.TableMetadataValue) for r in v.records]
    assert any(HOSTILE in row.get("text", "") for row in cells)
    markdown = [value.value for value in values if isinstance(value, dg.MarkdownMetadataValue)]
    assert markdown
    assert all(re.fullmatch(r"!\[figure\]\([^\s()<>]+\)", text) for text in markdown)
    for url in (value.value for value in values if isinstance(value, dg.UrlMetadataValue)):
        assert visitor.fetch(url.removeprefix("http://127.0.0.1:3001")).status == 200


def test_a_sql_asset_states_its_columns_and_their_lineage(copy):
    assets = study_definitions(copy.study(), "http://127.0.0.1:3001").assets
    specs = {spec.key.path[-1]: spec for asset in assets for spec in asset.specs}

    metadata = specs["f_cells"].metadata
    assert metadata["dagster/column_lineage"].deps_by_column["separation"] == [
        dg.TableColumnDep(dg.AssetKey(["tone", "pair_anchors"]), "separation")
    ]
    assert all(column.description for column in metadata["dagster/column_schema"].columns)
    assert metadata["dashboard"].value == "http://127.0.0.1:3001/study/tone/asset?name=f_cells"
    assert all(spec.description and spec.kinds for spec in specs.values())


@pytest.mark.slow
def test_presets_load_beside_broken_files_whose_errors_are_not_markup(lab):
    lab.write("a-b", bank="![x](y)\n# z.csv")
    (lab.workspace.studies_folder / "a b.yaml").write_text("kind: [")

    definitions = workspace_definitions(lab.workspace)

    dg.Definitions.validate_loadable(definitions)
    assert "update_quickstart" in {job.name for job in definitions.jobs}
    broken = [each for each in definitions.assets if isinstance(each, dg.AssetSpec)]
    assert len(broken) == 2
    assert "![x](y)" in "".join(spec.description for spec in broken)
    for spec in broken:
        assert all(line.startswith("    ") for line in spec.description.splitlines()[2:])
