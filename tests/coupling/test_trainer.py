"""These tests import neither pydantic nor Dagster, so they run wherever the trainer does."""

import json
import math
import random
import signal
import subprocess
import sys
from dataclasses import asdict, replace

import pyarrow as pa
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from eps_dagster.errors import EpsError
from eps_dagster.kinds.coupling.training.launch import PROGRESS, WORKER, run
from eps_dagster.kinds.coupling.training.plan import ADAPTER, IGNORED, WEIGHTS, Plan
from eps_dagster.kinds.coupling.training.trainers import make_trainer
from tests.support.tiny_models import tiny_model

VOCABULARY = 32
LORA = {"r": 4, "lora_alpha": 8, "lora_dropout": 0.0}


def save(folder, model):
    backend = Tokenizer(models.WordLevel({str(n): n for n in range(model.config.vocab_size)}, "0"))
    PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="1").save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


def stream(path, rows):
    table = pa.Table.from_pylist(rows)
    with pa.ipc.new_stream(str(path), table.schema) as file:
        file.write(table)
    return str(path)


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    """Plan two epochs of three steps, on examples of unequal lengths."""
    root, rng = tmp_path_factory.mktemp("trainer"), random.Random(0)

    def ids(least):
        return rng.choices(range(VOCABULARY), k=least + rng.randrange(4))

    texts = [ids(7) for _ in range(12)]
    supervised = [{"input_ids": each, "labels": [IGNORED] * 5 + each[5:]} for each in texts]
    pairs = [{"prompt_ids": t, "chosen_ids": ids(1), "rejected_ids": ids(3)} for t in texts]
    model = tiny_model("llama", VOCABULARY, num_hidden_layers=2, tie_word_embeddings=True)
    sft = Plan(
        "sft",
        save(root / "model", model),
        stream(root / "sft", supervised),
        folder="",
        seed=7,
        learning_rate=1e-3,
        epochs=2,
        batch_size=4,
        warmup=0.1,
        checkpoint_steps=2,
    )
    dpo = replace(sft, objective="dpo", tokens=stream(root / "dpo", pairs), beta=5.0)
    return {"sft": sft, "dpo": dpo, "lora": replace(sft, lora=LORA)}


def trained(plan, folder, listener=lambda *_: None, **changes):
    plan = replace(plan, folder=str(folder), **changes)
    outcome = run(plan, listener)
    return outcome, plan.result_folder / (ADAPTER if plan.lora else WEIGHTS)


def losses(outcome):
    return [row["loss"] for row in outcome.losses]


def stop_at(last):
    def listener(step, total, loss):
        if step == last:
            raise KeyboardInterrupt

    return listener


def test_the_dpo_loss_of_a_worked_example(tmp_path):
    model = tiny_model("llama", 4, num_hidden_layers=1, rms_norm_eps=0.0)
    with torch.no_grad():  # every state is all ones, so a row of the head adds up to its logit
        for name, parameter in model.named_parameters():
            parameter.fill_("embed" in name or "norm" in name)
    pair = {"prompt_ids": [3, 3, 3], "chosen_ids": [0, 0], "rejected_ids": [1, 2, 3]}
    folder, tokens = save(tmp_path / "model", model), stream(tmp_path / "pair", [pair])
    trainer = make_trainer(Plan("dpo", folder, tokens, str(tmp_path), 0, 1e-3, 1, 1, beta=5.0))
    with torch.no_grad():
        trainer.model.lm_head.weight[0, 0] = math.log(2)
    # The policy has (0.4, 0.2, 0.2, 0.2) and the reference 0.25 each. Per token the chosen gains
    # ln 1.6 and the rejected ln 0.8, so the loss is -ln sigmoid(5 ln 2) = ln(33/32).
    loss = trainer.compute_loss(trainer.model, trainer.data_collator([pair]))
    assert loss.item() == pytest.approx(math.log(33 / 32), rel=1e-4)


@pytest.mark.parametrize("kind", ["sft", "dpo", "lora"])
def test_a_stopped_stage_resumes_to_the_same_bytes(plans, tmp_path, kind):
    plan = replace(plans[kind], micro_batch_size=2)
    if plan.lora:
        plan = replace(plan, lora=LORA | {"lora_dropout": 0.3})
    whole, expected = trained(plan, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        trained(plan, tmp_path / "stopped", stop_at(5))
    assert [path.name for path in (tmp_path / "stopped").glob("checkpoint-*")] == ["checkpoint-4"]
    (tmp_path / "stopped" / "checkpoint-6").mkdir()  # as a kill leaves one
    resumed, found = trained(plan, tmp_path / "stopped")
    assert (resumed.resumed_from, resumed.losses) == (4, whole.losses)
    assert whole.share_changed > 0.9
    for file in expected.parent.iterdir():
        assert file.read_bytes() == (found.parent / file.name).read_bytes()
    assert trained(plan, tmp_path / "stopped", stop_at(6))[0] == resumed  # it trains no more


@pytest.mark.parametrize("kind", ["sft", "dpo"])
@pytest.mark.slow
def test_the_layout_of_the_work_does_not_change_the_result(plans, tmp_path, kind):
    whole, _ = trained(plans[kind], tmp_path / "whole")
    cut, _ = trained(plans[kind], tmp_path / "cut", micro_batch_size=1, gradient_checkpointing=True)
    assert losses(cut) == pytest.approx(losses(whole), rel=1e-3)


def test_the_seed_and_the_schedule_are_the_plans(plans, tmp_path):
    first, _ = trained(plans["sft"], tmp_path / "a")
    other, _ = trained(plans["sft"], tmp_path / "b", seed=8, max_steps=2)
    assert losses(first)[0] != losses(other)[0]
    rates = [row["learning_rate"] for row in first.losses]
    assert rates == pytest.approx([0, 1e-3, 8e-4, 6e-4, 4e-4, 2e-4])


def test_the_next_stage_starts_from_an_update_that_bfloat16_would_round_away(plans, tmp_path):
    outcome, path = trained(
        plans["sft"], tmp_path, dtype="bfloat16", learning_rate=1e-7, max_steps=2
    )
    before, after = load_file(f"{plans['sft'].model}/{WEIGHTS}"), load_file(path)
    name = "model.embed_tokens.weight"
    assert outcome.share_changed > 0.9
    assert (before[name] != after[name]).float().mean() > 0.9
    assert (before[name].bfloat16() != after[name].bfloat16()).float().mean() < 0.01
    assert torch.equal(
        AutoModelForCausalLM.from_pretrained(path.parent).lm_head.weight, after[name]
    )
    for kind in ("dpo", "lora"):
        following = replace(
            plans[kind], model=str(path.parent), folder=str(tmp_path), dtype="bfloat16"
        )
        assert torch.equal(make_trainer(following).model.get_input_embeddings().weight, after[name])


def test_a_stage_of_one_step_has_no_warm_up(plans, tmp_path):
    outcome, _ = trained(plans["sft"], tmp_path, epochs=1, batch_size=12)
    assert [row["learning_rate"] for row in outcome.losses] == [
        1e-3
    ] and outcome.share_changed > 0.9


def test_an_adapter_is_on_all_seven_projections(plans, tmp_path):
    _, path = trained(plans["lora"], tmp_path, max_steps=2)
    adapted = {name.split(".")[-3] for name in load_file(path)}
    assert adapted == {f"{each}_proj" for each in ("q", "k", "v", "o", "gate", "up", "down")}


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_bytes(plans, tmp_path):
    plan = replace(plans["sft"], folder=str(tmp_path / "killed"), epochs=20)
    (tmp_path / "plan.json").write_text(json.dumps(asdict(plan)))
    command = [sys.executable, "-X", "importtime", "-m", WORKER, tmp_path / "plan.json"]
    with (
        (tmp_path / "imports").open("w") as imports,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=imports, text=True) as process,
    ):
        next(line for line in process.stdout if line.startswith(f"{PROGRESS} 8 "))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed, found = trained(plan, plan.folder)
    assert 6 <= resumed.resumed_from < 60
    assert found.read_bytes() == trained(plan, tmp_path / "whole")[1].read_bytes()
    imported = {line.split()[-1] for line in (tmp_path / "imports").read_text().splitlines()}
    assert "trl" in imported
    assert not imported & {"dagster", "duckdb", "eps_dagster.settings"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sft", "dpo", "lora"])
def test_two_sharded_processes_train_as_one_does(plans, tmp_path, kind):
    sharded = {"processes": 2, "is_sharded": True, "gradient_checkpointing": True}
    plan = replace(plans[kind], epochs=8)
    if kind == "sft":
        with pytest.raises(KeyboardInterrupt):
            trained(plan, tmp_path / "two", stop_at(5), **sharded)
    two, found = trained(plan, tmp_path / "two", **sharded)
    one, expected = trained(plan, tmp_path / "one")
    assert (one.sharded_over, two.sharded_over, bool(two.resumed_from)) == (0, 2, kind == "sft")
    assert losses(two) == pytest.approx(losses(one), rel=1e-3, abs=1e-4)
    torch.testing.assert_close(load_file(found), load_file(expected), atol=3e-4, rtol=0)


@pytest.mark.slow
def test_a_failed_launch_says_why(plans, tmp_path):
    with pytest.raises(EpsError, match=r"(?s)train\.log.*FileNotFoundError"):
        trained(plans["sft"], tmp_path, tokens=str(tmp_path / "absent"), is_sharded=True)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["sft", "dpo", "lora"])
@pytest.mark.parametrize("is_sharded", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.1)])
def test_gpus_follow_the_cpu(plans, tmp_path, kind, is_sharded, dtype, tolerance):
    processes = min(torch.cuda.device_count(), 2) if is_sharded else 1
    gpu = {"device": "cuda", "dtype": dtype, "gradient_checkpointing": True}
    gpu |= {"is_sharded": is_sharded, "processes": processes}
    plan = replace(plans[kind], learning_rate=2e-4)
    found, _ = trained(plan, tmp_path / "gpu", **gpu)
    expected, _ = trained(plan, tmp_path / "cpu")
    assert found.device != "cpu"
    assert found.sharded_over == (processes if is_sharded else 0)
    assert found.share_changed > 0.3
    assert losses(found) == pytest.approx(losses(expected), abs=tolerance)


def test_a_model_with_tensors_that_nothing_loads_is_not_trained(plans, tmp_path):
    model = tiny_model("llama", VOCABULARY)
    model.model.layers[0].mlp.up_proj.register_buffer("weight_scale", torch.ones(()))
    plan = replace(plans["sft"], model=save(tmp_path / "model", model), folder=str(tmp_path))

    with pytest.raises(EpsError, match="would be misread"):
        run(plan, print)
