"""Compare with the dgem authors' results (Apache-2.0), which are not shipped."""

import json

import numpy as np
import pytest

from eps_dagster.kinds.order import formulas
from eps_dagster.kinds.order.methods import decisions, predictions
from eps_dagster.kinds.order.prompts import FORWARD, REVERSED, shifts
from eps_dagster.kinds.order.settings import EscalationSettings, NullPriorSettings
from tests.support.reference import REFERENCE

ORACLE = REFERENCE.parent / "data" / "order_oracle.json"
pytestmark = pytest.mark.skipif(not ORACLE.is_file(), reason=f"there is no {ORACLE}")


@pytest.fixture(scope="module")
def oracle():
    return json.loads(ORACLE.read_bytes())


@pytest.mark.parametrize("index", range(7))
def test_every_value_of_an_item_under_the_defaults(oracle, index):
    case = oracle["cases"][index]
    item = {"item_id": "", "regime": "", "soft_labels": None}
    item |= {"n_options": case["k"], "gold": case["gold_index"]}
    given = dict(zip(shifts(case["k"]), case["cyclic_probs"], strict=True))
    given |= {FORWARD: case["mirror_forward_probs"], REVERSED: case["mirror_reversed_probs"]}
    readouts = {ordering: np.array(p) for ordering, p in given.items()}
    prior = np.array(oracle["null_prior"][str(case["k"])])

    rows = predictions(item, readouts, prior, NullPriorSettings().alpha, None)
    by_method = {row["method"]: row for row in rows}
    escalated = {d["rule"]: d["escalated"] for d in decisions(by_method, EscalationSettings())}
    single, debiased, _, cyclic, mirror = rows
    found = {
        "debiased_canonical_probs": debiased["probabilities"],
        "canonical_normalized_entropy": single["entropy"],
        "canonical_brier": single["brier"],
        "cyclic_jsd": single["cyclic_jsd"],
        "cyclic_max_tvd": single["cyclic_max_tvd"],
        "cyclic_ensemble_brier": cyclic["brier"],
        "cyclic_flip": single["flipped"],
        "debiased_cyclic_jsd": debiased["cyclic_jsd"],
        "debiased_canonical_brier": debiased["brier"],
        "debiased_flip": debiased["flipped"],
        "mirror_normalized_entropy": mirror["entropy"],
        "mirror_jsd": mirror["mirror_jsd"],
        "mirror_normalized_jsd": mirror["mirror_normalised_jsd"],
        "mirror_tvd": mirror["mirror_tvd"],
        "mirror_disagreed": mirror["mirror_disagreed"],
        "escalated_by_forward_entropy": escalated["forward_entropy"],
        "escalated_by_mirror": escalated["mirror_jsd"],
    }
    assert found == {k: pytest.approx(v, rel=0, abs=1e-12) for k, v in case["published"].items()}


def test_the_null_priors_entropy_and_the_thresholds(oracle):
    found = {k: formulas.entropy(np.array(prior)) for k, prior in oracle["null_prior"].items()}
    assert found == pytest.approx(oracle["null_prior_entropy"], rel=0, abs=1e-12)
    bars = EscalationSettings()
    assert (bars.entropy, bars.mirror_jsd, NullPriorSettings().uniform_weight) == (
        oracle["entropy_gate"],
        oracle["normalized_jsd_gate"],
        oracle["null_prior_uniform_weight"],
    )
