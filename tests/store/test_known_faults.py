"""What version 0.1.0 computed wrongly is computed again, and nothing else is."""

import json

import pytest

from eps_dagster.core import BuildStatus
from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.execution import materialise
from eps_dagster.inference import model_host
from eps_dagster.resources.model import ModelResource
from tests.support.stand_in import StandIn
from tests.support.studies import save_model

CAP, MERGED = "without Gemma 2's attention cap", "merged into both the embedding and the output"


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setattr(model_host, "load", StandIn)
    monkeypatch.setattr(ModelResource().host(), "_loaded", None)


@pytest.mark.parametrize(
    ("architecture", "is_tied", "targets", "transformers", "fault"),
    [
        ("gemma2", True, None, "5.20.2", CAP),
        ("gemma2", True, None, "5.21.0", None),
        ("llama", True, ["q_proj", "lm_head"], "5.27.1", MERGED),
        ("llama", True, r".*\.(q_proj|embed_tokens)", "5.27.1", MERGED),
        ("llama", True, ["q_proj"], "5.17.0", None),
        ("llama", False, ["lm_head"], "5.27.1", None),
    ],
)
def test_only_wrong_results_are_out_of_date_and_lend_no_rows(
    lab, monkeypatch, architecture, is_tied, targets, transformers, fault
):
    model = {"id": str(save_model(lab.root / "model", architecture, tie_word_embeddings=is_tied))}
    if targets:
        (adapter := lab.root / "adapter").mkdir()
        (adapter / "adapter_config.json").write_text(json.dumps({"target_modules": targets}))
        model["adapter"] = str(adapter)
    lab.write(model=model)
    with monkeypatch.context() as then:
        packages = {"eps-dagster": "0.1.0", "transformers": transformers}
        then.setattr(materialise, "_package_versions", lambda: packages)
        then.setattr("eps_dagster.inputs.models.known_fault", lambda *_: None)
        stored = lab.build(until="anchors")["anchors"]

    builds = BuildStatus(lab.study(), lab.store)
    reasons = {builds.why_out_of_date(n) for a in ("vc_bank", "anchors") for n in builds.nodes(a)}
    assert all(fault in reason for reason in reasons) if fault else reasons == {None}

    lab.write("other", model=model)
    assert lab.build("other", until="anchors")["anchors"] == (stored if fault else 0)
    assert lab.build(until="anchors")["anchors"] == 0  # it takes the other's sound rows
    assert lab.build(until="anchors")["anchors", "unchanged"] == 2


def test_a_hub_models_files_are_read_from_the_cache_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    checkpoint = Checkpoint("lab/model", "a" * 40, "a" * 40)
    assert checkpoint.local_json("config.json") == {}

    (snapshot := tmp_path / "models--lab--model" / "snapshots" / checkpoint.commit).mkdir(
        parents=True
    )
    (snapshot / "config.json").write_text('{"model_type": "gemma2"}')
    assert checkpoint.local_json("config.json") == {"model_type": "gemma2"}
