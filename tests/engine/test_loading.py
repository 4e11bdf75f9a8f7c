"""A checkpoint loads exactly as it was saved, or is refused with the fix."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForImageTextToText

from eps_dagster.engine.interface import Reading
from eps_dagster.engine.loading import load_engine
from eps_dagster.errors import InputError
from tests.engine.workloads import disagreements, donor_edits, prompt, relative_error, request, run
from tests.support import oracle
from tests.support.tiny_models import tiny_model


def load(folder, **options):
    return load_engine(folder, **{"dtype": "float32", "device": "cpu", **options})


def saved(model, folder):
    model.save_pretrained(folder)
    return folder


def with_lora(model, **options):
    peft = pytest.importorskip("peft")
    torch.manual_seed(1)
    options = {"r": 4, "target_modules": "all-linear", "init_lora_weights": False} | options
    return peft.get_peft_model(model, peft.LoraConfig(**options)).eval()


@pytest.fixture
def folder(tmp_path):
    return saved(tiny_model("llama"), tmp_path / "model")


def multimodal_qwen(text):
    vision = {"depth": 4, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = AutoConfig.for_model(
        "qwen3_5",
        text_config=text.config.to_dict(),
        vision_config=vision | {"out_hidden_size": 64},
        tie_word_embeddings=False,
    )
    whole = AutoModelForImageTextToText.from_config(config)
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.lm_head.load_state_dict(text.lm_head.state_dict())
    return whole


def test_qwen3_5_loads_text_only_from_its_multimodal_layout(tmp_path):
    whole = multimodal_qwen(text := tiny_model("qwen3_5"))
    weights = load_file(saved(whole, tmp_path) / "model.safetensors")
    assert {"model.language_model.norm.weight", "model.visual.pos_embed.weight"} <= set(weights)
    # Published checkpoints also carry a head for multi-token prediction.
    save_file(weights | {"mtp.fc.weight": torch.ones(64, 128)}, tmp_path / "model.safetensors")

    engine = load(tmp_path)

    requests = [request("r", prompt(11), donor_edits(text, 5), keep_logits=True)]
    assert engine.describe()["path"] == "continuous"
    assert engine.model.num_parameters() == text.num_parameters()
    assert disagreements(text, requests, run(engine, requests)) == {}


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5"])
def test_a_merged_adapter_equals_the_unmerged_one_and_keeps_the_decode_loop(architecture, tmp_path):
    base = saved(tiny_model(architecture), tmp_path / "model")
    adapted = with_lora(tiny_model(architecture))
    requests = [request("r", prompt(11), keep_logits=True)]

    engine = load(base, adapter=saved(adapted, tmp_path / "adapter"))

    assert engine.describe()["path"] == "continuous"
    assert disagreements(adapted.get_base_model(), requests, run(engine, requests)) == {}
    assert disagreements(adapted.get_base_model(), requests, run(load(base), requests)) != {}


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["lm_head"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    ],
)
def test_an_adapter_on_tied_weights_changes_only_the_layer_that_it_names(tmp_path, options):
    base = saved(model := tiny_model("llama", tie_word_embeddings=True), tmp_path / "model")
    adapted = with_lora(model, **options)
    requests = [request("r", prompt(11), keep_logits=True)]

    engine = load(base, adapter=saved(adapted, tmp_path / "adapter"))

    assert disagreements(adapted.get_base_model(), requests, run(engine, requests)) == {}


def test_an_adapter_that_repeats_layers_is_refused(folder, tmp_path):
    adapted = with_lora(tiny_model("llama"), layer_replication=[(0, 3), (1, 4)])

    with pytest.raises(InputError, match="repeats layers"):
        load(folder, adapter=saved(adapted, tmp_path / "adapter"))


@pytest.mark.parametrize(
    "options",
    [
        {},  # in the vision tower too
        {
            "target_modules": r"model\.language_model\..*\.(q_proj|up_proj)",
            "alpha_pattern": {"language_model.layers.1.mlp.up_proj": 32},
        },
    ],
    ids=["all-linear", "by-full-names"],
)
def test_an_adapter_of_the_multimodal_class_applies_to_the_text_part(tmp_path, options):
    base = saved(whole := multimodal_qwen(tiny_model("qwen3_5")), tmp_path / "model")
    adapted = with_lora(whole, **options)
    requests = [request("r", prompt(11), keep_logits=True)]

    engine = load(base, adapter=saved(adapted, tmp_path / "adapter"))

    assert engine.describe()["path"] == "continuous"
    assert disagreements(adapted.get_base_model(), requests, run(engine, requests)) == {}
    assert disagreements(adapted.get_base_model(), requests, run(load(base), requests)) != {}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"num_hidden_layers": 6}, "does not match the model"),
        ({"hidden_size": 32}, "Cannot apply the adapter"),
    ],
    ids=["deeper", "narrower"],
)
def test_another_models_adapter_is_refused(folder, tmp_path, other, message):
    adapter = saved(with_lora(tiny_model("llama", **other)), tmp_path / "adapter")

    with pytest.raises(InputError, match=message):
        load(folder, adapter=adapter)


def test_a_folder_that_is_no_lora_adapter_is_refused(folder, tmp_path):
    peft = pytest.importorskip("peft")
    other_kind = saved(peft.get_peft_model(tiny_model("llama"), peft.IA3Config()), tmp_path / "ia3")

    with pytest.raises(InputError, match="is not LoRA"):
        load(folder, adapter=other_kind)
    with pytest.raises(InputError, match="needs an adapter_config"):
        load(folder, adapter=folder)


def test_an_adapter_without_peft_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)

    with pytest.raises(InputError, match=r"eps-dagster\[lora\]"):
        load(folder, adapter=folder)


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.2.mlp.up_proj.weight"]
    save_file(weights, folder / "model.safetensors")


def add_tensors(folder, *names):
    weights = load_file(folder / "model.safetensors")
    save_file(weights | {name: torch.ones(2) for name in names}, folder / "model.safetensors")


def configure(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


def truncate(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Cannot load"),
        (truncate, "Cannot load"),
        (lambda folder: configure(folder, model_type="unheard_of"), "Cannot load"),
        (drop_a_weight, "such as model.layers.2.mlp.up_proj.weight"),
        (lambda folder: configure(folder, intermediate_size=80), "in another shape"),
        (lambda folder: configure(folder, num_hidden_layers=3), "no place for 9 .* model.layers.3"),
        (lambda folder: add_tensors(folder, "model.layers.0.self_attn.q_proj.bias"), "no place"),
        (lambda folder: configure(folder, model_type="vit"), "no causal language model .* vit"),
    ],
    ids=[
        "no-config",
        "no-weights",
        "truncated",
        "unknown-type",
        "missing-weight",
        "wrong-shape",
        "fewer-blocks",
        "stray-bias",
        "no-causal-class",
    ],
)
def test_a_damaged_checkpoint_is_refused_and_never_filled_with_noise(folder, damage, message):
    damage(folder)

    with pytest.raises(InputError, match=message) as refusal:
        load(folder)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("architecture", "extras"),
    [
        ("gpt2", ["transformer.h.0.attn.bias", "transformer.h.0.attn.masked_bias"]),
        ("llama", ["model.layers.0.self_attn.rotary_emb.inv_freq", "v_head.summary.weight"]),
        ("llama", ["vision_tower.patch.weight", "mtp.fc.weight", "model.layers.4.eh_proj.weight"]),
    ],
)
def test_known_extras_are_left_aside(tmp_path, architecture, extras):
    model = tiny_model(architecture, num_nextn_predict_layers=1)
    add_tensors(saved(model, tmp_path), *extras)
    requests = [request("r", prompt(11), keep_logits=True)]

    assert disagreements(model, requests, run(load(tmp_path), requests)) == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int8"}, "Unknown dtype"),
        ({"device": "tpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "There is no device"),
        ({"max_rows": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(folder, options, message):
    with pytest.raises(InputError, match=message):
        load(folder, **options)


def test_weights_are_cast_to_the_dtype_asked_for(folder):
    engine = load(folder, dtype="bfloat16")

    (readout,) = engine.read([Reading(prompt(6), positions=(5,))])

    exact = oracle.forward(tiny_model("llama"), prompt(6))[0][5]
    assert engine.describe()["dtype"] == "bfloat16"
    assert 1e-4 < relative_error(readout.states[0], exact) < 0.1


def test_the_engine_imports_without_dagster_or_pydantic():
    modules = ", ".join(f"eps_dagster.engine.{name}" for name in ("loading", "parity", "speed"))
    code = f"import sys; sys.modules.update(dagster=None, pydantic=None); import {modules}"

    subprocess.run([sys.executable, "-c", code], check=True)
