"""Test the `mapshift` asset on a tiny model."""

import numpy as np
import pytest

from benchmarks.mapshift import cell_files, stored_job
from eps_dagster.core.build_status import BuildStatus, Node
from eps_dagster.core.progress import Progress
from eps_dagster.execution.materialise import materialise
from eps_dagster.kinds.patching.figures import FIGURES
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.reading import StateReader
from eps_dagster.kinds.patching.mapshift.run import BATTERIES, run_layers
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings
from eps_dagster.resources.bundle import Resources
from eps_dagster.store import Store
from tests.support.studies import bank_rows

QUICK = {"enabled": True, "choice_null_draws": 20, "bootstrap_draws": 100, "shift_null_draws": 20}
SMALLEST = [
    row
    for row in bank_rows({"tea": "Tea?", "rain": "Rain today?"})
    if row["value"] in ("calm", "loud")
]

MAP_FIGURES = [figure.name for figure in FIGURES if figure.name.startswith("map_")]


def job_of(lab, asset, partition):
    study = lab.study()
    return BuildStatus(study, lab.store, study.pins(lab.store)).status(Node(asset, partition)).job


def draw(lab, name):
    return lab.study().steps["figures"].draw(job_of(lab, "figures", name))


def test_a_layer_holds_the_stored_states_and_the_views_hold_its_reads(lab):
    lab.write(
        mapshift=QUICK,
        draws={"anchors": 3, "grid": 2},
        sampling={"max_new_tokens": 2},
        cells={
            "pet": {"control": True},
            "back": {"contexts_from": "voice", "pairs": [["loud", "calm"]]},
        },
    )
    lab.build(until="mapshift")
    job = job_of(lab, "mapshift", "all")

    def mean_state(asset, draws=range(3), **wanted):
        return np.mean(
            [
                state[2].astype(float)
                for shard in job.shards(asset, "answer_states").values()
                for row, state in zip(
                    shard.rows("rollouts"), shard.array("answer_states"), strict=True
                )
                if wanted.items() <= row.items() and row["n_tokens"] and row["draw"] in draws
            ],
            axis=0,
        )

    reader = StateReader(job, anchor_draws=3)
    states = LayerStates.of(reader.read(2), "cpu")
    (pet,) = [cell for cell in reader.layout.cells if cell.name == "pet"]
    a, pair_id = pet.a[4], pet.pair_ids[4]
    assert (pair_id, reader.layout.context_ids[a]) == ("pet::dog-newt::rain", "pet::dog::rain")
    shard = job.shards("vc_bank", "slots")["pet"]
    places = [(row["context_id"], row["slot"]) for row in shard.rows("slots")]
    stored = shard.array("states")[places.index(("pet::dog::rain", "ce")), 2]
    np.testing.assert_array_equal(states.contexts[a], stored)
    halves = {(0, 1, 2): states.answers.means, (0, 1): states.early_floor, (2,): states.late_floor}
    for draws, means in halves.items():
        expected = mean_state("anchors", draws, context_id="pet::dog::rain")
        np.testing.assert_allclose(means[a], expected)
    expected = mean_state("grid", pair_id=pair_id, arm="shuffled")
    np.testing.assert_allclose(
        states.patched["shuffled"][reader.layout.pair_ids.index(pair_id)], expected
    )

    assert lab.sql(
        "select distinct layer from map_shift where refit_max is not null order by 1"
    ) == [
        (2,),
        (3,),
    ]
    assert lab.sql("select count(*), count(accuracy) from map_2afc") == [(4 * 4 * 3 * 2,) * 2]
    assert all(draw(lab, name).data.num_rows for name in ("map_skill", "map_2afc"))


def test_empty_answers_count_nowhere_and_a_shard_may_be_too_large_for_half_precision(tmp_path):
    shards = [shard for cell in (0, 1) for shard in cell_files(cell, layers=2, hidden=3)]
    anchors, steered = shards[8][2], shards[9][2]  # of the second cell
    anchors["answer_states"] = anchors["answer_states"].astype(np.float32) * 1e6
    for row in [*anchors["rollouts"][1:3], *anchors["rollouts"][5:10], *steered["rollouts"][:6]]:
        row["n_tokens"] = 0
    reader = StateReader(stored_job(Store(tmp_path), shards), anchor_draws=10)
    states = LayerStates.of(reader.read(1), "cpu")

    kept, answers = anchors["answer_states"][[0, 3, 4], 1].astype(float), states.answers
    np.testing.assert_allclose([answers.means[36], states.early_floor[36]], [kept.mean(axis=0)] * 2)
    assert answers.counts[35:38].tolist() == [10, 3, 10]
    assert answers.scatter[36].item() == pytest.approx(3 * kept.var(axis=0).sum())
    assert states.late_floor[36].isnan().all() and states.patched["steered"][36].isnan().all()
    expected = steered["answer_states"][6:10, 1].astype(float).mean(axis=0)
    np.testing.assert_allclose(states.patched["steered"][37], expected)


@pytest.mark.gpu
@pytest.mark.parametrize("estimators", BATTERIES)
def test_cuda_agrees_with_the_cpu(tmp_path, estimators):
    shards = (shard for cell in (0, 1) for shard in cell_files(cell, layers=2, hidden=96))
    reader, settings = (
        StateReader(stored_job(Store(tmp_path), shards), 10),
        MapShiftSettings(**QUICK),
    )
    on_cpu, on_gpu = (
        run_layers(reader, 2, BATTERIES[estimators](reader.layout, settings, 0.95, at), Progress())
        for at in ("cpu", "cuda")
    )
    for name in on_cpu.keys() - {"shift_nulls"}:  # whose bands are in `shift`
        expected = [pytest.approx(row, abs=1e-5) for row in on_cpu[name].to_pylist()]
        assert on_gpu[name].to_pylist() == expected


def test_one_cell_two_values_two_carriers_one_draw_and_one_arm_still_build(lab):
    lab.write(
        rows=SMALLEST,
        estimators="published",
        arms=["steered"],
        draws={"anchors": 1},
        mapshift=QUICK | {"ridge": {"max_penalty": 1, "max_dof_share": 0.1}},
        stage2={"enabled": True},
    )
    lab.build(until="mapshift")
    assert "both null arms" in lab.store.current("tone", "stage2", "voice").empty_reason
    (verdict,) = lab.verdicts("ridge_dof")
    assert (verdict.passed, verdict.halts, len(verdict.offenders)) == (False, False, 8)
    # There is no second half of the floor, and no other cell to learn a bias on.
    assert lab.sql("select distinct predictor from map_shift where cosine is null") == [
        ("full_swap",)
    ]
    assert lab.sql("select count(*) from map_2afc where predictor = 'identity_bias'") == [(0,)]
    assert all(draw(lab, name).data.num_rows for name in MAP_FIGURES)


def test_without_context_end_patches_there_is_a_map_and_no_shift(lab):
    lab.write(rows=SMALLEST, slots=["pe"], arms=["steered"], mapshift=QUICK)
    lab.build(until="mapshift")
    assert "three carriers" in lab.store.current("tone", "mapshift", "all").empty_reason
    rows = [row for row in bank_rows() if row["value"] in ("calm", "loud")]
    lab.write(rows=rows, slots=["pe"], arms=["steered"], mapshift=QUICK)
    lab.build(until="mapshift")
    assert lab.sql("select count(r2) from map_skill") == [(2 * 4 * 3,)]
    (said,) = draw(lab, "map_shift").figure.axes[0].texts
    assert "no answer was patched at context-end" in said.get_text()


def test_a_pilot_commits_both_analyses_empty(lab):
    lab.write(rows=SMALLEST, mapshift=QUICK, stage2={"enabled": True})
    study = lab.workspace.find("tone", is_pilot=True)
    for step in study.steps.values():
        if step.name != "figures":
            services = Resources.on(lab.store).services(study, Progress(), force=False, run_id="")
            list(materialise(study, step, step.partitions(), services))
    for asset in ("stage2_stats", "mapshift"):
        assert "a pilot" in lab.store.current(study.name, asset, "all").empty_reason
