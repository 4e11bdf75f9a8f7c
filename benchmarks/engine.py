"""Time the engine that `eps run` uses beside hooked `generate()`. The last line printed is JSON.

python benchmarks/engine.py --preset gpu
"""

import argparse
import json
import platform
import sys
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from engine_baseline import time_baselines, time_nnsight
from engine_bound import measure_bound, print_profile
from engine_models import SHAPES, random_model, smaller_gpu
from huggingface_hub import snapshot_download

from eps_dagster.engine.base import ModelEngine
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.interface import Edit, Request
from eps_dagster.engine.loading import load_engine, resolve_device, wrap_model
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.speed import time_generation, timed_requests, warm_up
from eps_dagster.errors import EpsError

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
DRAWS = 5
PROMPT_TOKENS = (40, 600)
SIGMA = 1.13  # of the answers' log length


@dataclass(frozen=True)
class Preset:
    model: str
    device: str
    dtype: str
    prompts: int
    median: int
    cap: int
    static_batches: tuple[int, ...]


PRESETS = {
    "gpu": Preset("qwen3.5-9b", "cuda", "bfloat16", 400, 540, 4096, (16, 128, 256, 512, 1024)),
    "cpu": Preset(SMOLLM2, "cpu", "float32", 32, 24, 96, (16, 40, 80, 160)),
}


def load(preset: Preset) -> ModelEngine:
    device = str(resolve_device(preset.device))
    if preset.model in SHAPES:
        return wrap_model(random_model(preset.model, device))
    folder = Path(preset.model)
    if not folder.is_dir():
        folder = Path(snapshot_download(preset.model, allow_patterns=["*.json", "*.safetensors"]))
    return load_engine(folder, dtype=preset.dtype, device=device)


def workload(engine: ModelEngine, preset: Preset) -> list[Request]:
    random = np.random.default_rng(0)
    prompts = random.integers(*PROMPT_TOKENS, size=preset.prompts, endpoint=True)
    answers = random.lognormal(np.log(preset.median), SIGMA, (preset.prompts, DRAWS))
    return timed_requests(engine, prompts.tolist(), answers.round().clip(1, preset.cap), preset.cap)


def steered(engine: ModelEngine, requests: list[Request]) -> list[Request]:
    """Give each prompt a vector of its own for every layer, added at every token."""
    random, layers = np.random.default_rng(0), tuple(range(engine.shape.layers))

    def edit(request: Request) -> Edit:
        size = request.edits[0].vectors.std(1, keepdims=True)
        vectors = (
            0.2 * size * random.standard_normal((len(layers), engine.shape.hidden), np.float32)
        )
        return Edit(tuple(range(len(request.token_ids))), layers, vectors, "add", on_answer=True)

    return [replace(request, edits=(edit(request),)) for request in requests]


def time_steering(preset: Preset) -> dict[str, Any]:
    """Time the workload with no edit, with its patches, and steered, in place of the baselines."""
    engine = load(preset)
    warm_up(engine)
    patched = workload(engine, preset)
    unedited = [replace(request, edits=()) for request in patched]
    workloads = {"unedited": unedited, "patched": patched, "steered": steered(engine, patched)}
    speeds = {}
    for name, requests in workloads.items():
        brief = replace(requests[0].sampling, max_new_tokens=2)
        time_generation(engine, [replace(requests[0], sampling=brief)])  # captures its graphs
        speeds[name] = time_generation(engine, requests).tokens_per_s
        print(f"{name}: {speeds[name]:,.0f} tokens/s, {engine.batch_rows()} rows", flush=True)
    return {**speeds, "share_kept": speeds["steered"] / speeds["unedited"], **engine.describe()}


def run(preset: Preset, *, with_profile: bool) -> dict[str, Any]:
    on_gpu = preset.device == "cuda"
    started = time.perf_counter()
    engine = load(preset)
    loaded = time.perf_counter()
    requests = workload(engine, preset)
    has_bound = on_gpu and isinstance(engine, ContinuousEngine)
    bound = measure_bound(engine, requests) if has_bound else None
    warm_up(engine)
    warmed = time.perf_counter()
    speed = time_generation(engine, requests)
    print(f"engine: {speed.tokens_per_s:,.0f} tokens/s ({speed.tokens:,} in {speed.seconds:.1f} s)")
    rows = engine.batch_rows()
    engine.release()

    sizes = [size for size in preset.static_batches if size <= max(16, DRAWS * preset.prompts)]
    with quietly():
        baselines = time_baselines(engine.model, requests, sizes)
        peers = [time_nnsight(engine.model, requests)] if find_spec("nnsight") else []
    for baseline in baselines + peers:
        print(
            f"{baseline.method}, batch {baseline.batch}: {baseline.tokens_per_s:,.1f} tokens/s "
            f"(extrapolated from {baseline.ms_per_step:.1f} ms a step)"
        )
    if with_profile:  # last, because the profiler can slow the kernel launches that follow it
        print_profile(engine, requests)
    best = max(baselines, key=lambda baseline: baseline.tokens_per_s)
    processor = f"{platform.machine()}, {torch.get_num_threads()} threads"
    result = {
        "tokens_per_s": speed.tokens_per_s,
        "ratio_vs_batch16": speed.tokens_per_s / baselines[0].tokens_per_s,
        "ratio_vs_best_batch": speed.tokens_per_s / best.tokens_per_s,
        "best_batch": best.batch,
        "baselines_are_extrapolated": True,
        "baselines_use_fla": "fla" in sys.modules,
        **asdict(speed),
        "load_s": loaded - started,
        "warm_up_s": warmed - loaded,
        "batch_rows": rows,
        "model": preset.model,
        **engine.describe(),
        "hardware": torch.cuda.get_device_name() if on_gpu else processor,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
    if bound is not None:
        result |= {"fraction_of_bound": speed.tokens_per_s / bound.tokens_per_s}
        result |= {"bound": asdict(bound)}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, required=True)
    parser.add_argument("--model", help=f"a Hub id, a folder, or one of: {', '.join(SHAPES)}")
    parser.add_argument("--prompts", type=int, help="how many, for a shorter run")
    parser.add_argument("--cap", type=int, help="the longest answer, for a shorter run")
    parser.add_argument("--card-gib", type=float, help="leave only this much GPU memory to use")
    parser.add_argument("--profile", action="store_true", help="list the GPU's kernels by time")
    parser.add_argument("--steering", action="store_true", help="time edits of every token")
    arguments = parser.parse_args()
    if arguments.profile and (arguments.preset != "gpu" or arguments.prompts):
        parser.error("--profile needs the gpu preset with all its prompts")
    if arguments.card_gib and arguments.preset != "gpu":
        parser.error("--card-gib needs the gpu preset")
    changes = {name: getattr(arguments, name) for name in ("model", "prompts", "cap")}
    preset = replace(PRESETS[arguments.preset], **{k: v for k, v in changes.items() if v})
    try:
        with smaller_gpu(arguments.card_gib) if arguments.card_gib else nullcontext():
            timed = (
                time_steering
                if arguments.steering
                else partial(run, with_profile=arguments.profile)
            )
            print(json.dumps(timed(preset)))
    except EpsError as error:
        parser.exit(error.exit_status, f"{error}\n")


if __name__ == "__main__":
    main()
