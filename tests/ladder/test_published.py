"""Check the ladder and its decay against github.com/superkaiba/explore-persona-space."""

import pytest

from eps_dagster.kinds.ladder.decay.analysis import Decay
from eps_dagster.kinds.ladder.decay.contrast import model_verdict
from eps_dagster.kinds.ladder.design import KINDS, Direction
from eps_dagster.kinds.ladder.settings import (
    PUBLISHED_PRIMARY,
    DecaySettings,
    LadderStatsSettings,
    built_in,
)
from eps_dagster.kinds.ladder.trends import trend_rows
from eps_dagster.kinds.ladder.verdicts import unit_rows
from tests.support.reference import needs_reference, read_reference

pytestmark = needs_reference
RUNGS = built_in().rungs
DIRECTIONS = [Direction(kind, name, rung.rank) for kind in KINDS for name, rung in RUNGS.items()]


@pytest.fixture(scope="module")
def effects():
    rows = read_reference("ladder_carriers.csv")
    return {(row.pop("direction"), row.pop("slot"), row.pop("arm")): row for row in rows}


def test_all_24_verdicts(effects):
    cells = [
        {"direction": direction, "slot": slot, "arm": arm, "carrier": carrier, "f_target": f}
        for (direction, slot, arm), lane in effects.items()
        for carrier, f in lane.items()
    ]
    units = unit_rows(DIRECTIONS, ["ce", "pe"], cells, RUNGS, LadderStatsSettings(), "published")
    published = read_reference("ladder_units.csv")
    assert len(published) == 24
    for row in published:
        (unit,) = (
            u for u in units if (u["direction"], u["slot"]) == (row["direction"], row["slot"])
        )
        assert list(unit)[: len(row)] == list(row)
        assert {name: unit[name] for name in row} == pytest.approx(row, abs=1e-4)


def test_the_four_trend_tests(effects):
    tests, _ = trend_rows(DIRECTIONS, ["ce", "pe"], effects, LadderStatsSettings(), "published")
    for found, row in zip(tests, read_reference("ladder_trends.csv"), strict=True):
        assert found["rho"] == pytest.approx(row["rho"], abs=1e-4)
        assert found == pytest.approx(row, abs=0.02)  # other permutations were drawn


def segments_with(row):
    """Yield scores that have this carrier's two drops, and its drop in F."""
    first = {"steered": 1, "ceiling": 2, "floor": 0}
    last = {"steered": 1 - row["drop_steered"], "ceiling": 2 - row["drop_ceiling"]}
    last["floor"] = last["ceiling"]
    if row["delta_d_f"] is not None:
        f = 0.5 - row["delta_d_f"]
        last["floor"] = (last["steered"] - f * last["ceiling"]) / (1 - f)
    place = {"rung": row["direction"].removeprefix("install_"), "coherence": 100, "cap_hit": False}
    for segment, scores in enumerate((first, first, first, last), 1):
        for arm, score in scores.items():
            own = {"arm": arm, "slot": "ce" if arm == "steered" else None, "segment": segment}
            yield row | place | own | {"score": score, "rollout_id": arm, "whole_score": None}


@pytest.mark.parametrize(("model", "verdict"), [("q25", "inconclusive"), ("q35", "unresolved")])
def test_the_decay_means_and_labels(model, verdict):
    labels = []
    for estimand in ("all", "coh"):
        carriers, published = (
            [r for r in read_reference(name) if (r["model"], r["estimand"]) == (model, estimand)]
            for name in ("decay_carriers.csv", "decay_units.csv")
        )
        segments = [segment for row in carriers for segment in segments_with(row)]
        decay = Decay(segments, PUBLISHED_PRIMARY, DecaySettings(), 60, "published")
        units = decay.tables([model], [])["units"]
        found = {unit["scope"]: unit for unit in units if unit["estimand"] == estimand}
        assert len(published) == 4
        for row in published:
            del row["model_verdict"]
            assert {name: found[row["scope"]][name] for name in row} == pytest.approx(row, abs=1e-5)
        labels.append(found["primary"]["label"])
    assert model_verdict(labels, "published") == verdict
