"""Quantised weights are read as they were meant, or refused as early as they can be told."""

import json
import shutil
from importlib.util import find_spec

import pytest
import torch
from safetensors.torch import load_file, save_file

from eps_dagster.engine.loading import load_engine
from eps_dagster.errors import InputError
from tests.engine.workloads import disagreements, prompt, request, run
from tests.support.hub_server import Repository, loopback_hub
from tests.support.tiny_models import tiny_model

FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [16, 16]}
MODELOPT = {"quant_method": "modelopt", "quant_algo": "FP8"}


def load(folder):
    return load_engine(folder, dtype="float32", device="cpu")


def declare(folder, quantisation):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": quantisation}))


def in_fp8(folder, scale_name, quantisation, *, in_blocks=False):
    """Save a model with FP8 projections, and return the plain one that they stand for."""
    model = tiny_model("llama")
    model.save_pretrained(folder)
    weights, scale = load_file(folder / "model.safetensors"), 2.0**-8
    for name, parameter in model.named_parameters():
        if name.endswith("_proj.weight"):
            weights[name] = (parameter.data / scale).to(torch.float8_e4m3fn)
            shape = [side // 16 for side in parameter.shape] if in_blocks else []
            weights[name.removesuffix("weight") + scale_name] = torch.full(shape, scale)
            parameter.data = weights[name].float() * scale
    save_file(weights, folder / "model.safetensors")
    declare(folder, quantisation)
    return model


@pytest.mark.parametrize("blocks", [[16, 16], None])
def test_the_fp8_that_transformers_knows_is_widened_with_its_scales(tmp_path, blocks):
    declared = FP8 | {"weight_block_size": blocks}
    model = in_fp8(tmp_path, "weight_scale_inv", declared, in_blocks=bool(blocks))
    requests = [request("r", prompt(11), keep_logits=True)]

    engine = load(tmp_path)

    assert engine.describe()["path"] == "continuous"
    assert disagreements(model, requests, run(engine, requests)) == {}


def test_the_mxfp4_of_gpt_oss_is_widened_with_its_scales(tmp_path):
    model = tiny_model("gpt_oss")
    model.save_pretrained(tmp_path)
    weights, random = load_file(tmp_path / "model.safetensors"), torch.Generator().manual_seed(0)
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    for name, parameter in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            experts, inputs, outputs = weights.pop(name).shape
            shape = (experts, outputs, inputs // 32)
            codes = torch.randint(16, (*shape, 32), generator=random)
            weights[f"{name}_blocks"] = (codes[..., ::2] + 16 * codes[..., 1::2]).byte()
            weights[f"{name}_scales"] = torch.full(shape, 127 - 4).byte()  # a biased exponent
            parameter.data = (
                (torch.cat([magnitudes, -magnitudes])[codes] / 16).flatten(2).mT.contiguous()
            )
    save_file(weights, tmp_path / "model.safetensors")
    declare(tmp_path, {"quant_method": "mxfp4"})
    requests = [request("r", prompt(11), keep_logits=True)]

    assert disagreements(model, requests, run(load(tmp_path), requests)) == {}


@pytest.mark.parametrize("declared", [MODELOPT, FP8, None], ids=["modelopt", "fp8", "undeclared"])
def test_scales_that_nothing_applies_are_refused(tmp_path, declared):
    in_fp8(tmp_path, "weight_scale", declared)

    with pytest.raises(InputError, match="would be misread"):
        load(tmp_path)


def needing(library, **declared):
    mark = pytest.mark.skipif(bool(find_spec(library)), reason=f"{library} is installed")
    message = f"quantised with {declared['quant_method']}, which transformers cannot load here"
    return pytest.param(declared, {}, message, marks=mark, id=declared["quant_method"])


INDEX = {"weight_map": {"model.layers.0.mlp.up_proj.weight_scale": "model.safetensors"}}


@pytest.mark.parametrize(
    ("declared", "files", "message"),
    [
        pytest.param(MODELOPT, {}, "quant_method 'modelopt'", id="modelopt"),
        pytest.param({"bits": 4, "group_size": 64}, {}, "would be misread", id="mlx"),
        pytest.param(None, {"hf_quant_config.json": {}}, "hf_quant_config.json", id="side-file"),
        pytest.param(None, {"model.safetensors.index.json": INDEX}, "weight_scale", id="index"),
        needing("gptqmodel", quant_method="awq", bits=4),
        needing("gptqmodel", quant_method="gptq", bits=4),
        needing("bitsandbytes", quant_method="bitsandbytes", load_in_4bit=True),
        needing("compressed_tensors", quant_method="compressed-tensors"),
    ],
)
def test_what_the_small_files_show_is_refused_before_the_download(
    lab, tmp_path_factory, declared, files, message
):
    folder = shutil.copytree(lab.model, lab.root / "quantised")
    declare(folder, declared)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    name = f"someone/{lab.root.name}"

    with loopback_hub(tmp_path_factory.mktemp("cache")) as hub:
        hub.repositories[name] = Repository(is_private=False)
        hub.repositories[name].commit({path.name: path.read_bytes() for path in folder.iterdir()})
        outcomes = [lab.eps("check-model", each) for each in (name, "quantised")]

    assert "config.json" in hub.fetched and "model.safetensors" not in hub.fetched
    for outcome in outcomes:
        assert outcome.status == 2 and message in outcome.err.splitlines()[-1]
