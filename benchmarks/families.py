"""Time model families on a GPU, against their bound and two peers. Each line printed is JSON.

python benchmarks/families.py llama3.1-8b mistral-7b --short --general --transformers 30

The workload is that of `engine.py --preset gpu`. With `--short` it has 300 answers of at most 512
tokens.
"""

import argparse
import json
from dataclasses import asdict, replace
from typing import Any

import torch
from engine import PRESETS, workload
from engine_bound import measure_bound
from engine_models import SHAPES, random_model
from engine_peers import time_general_path, time_transformers_batching

from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.quiet import quietly
from eps_dagster.engine.speed import time_generation, warm_up

WHOLE = PRESETS["gpu"]
SHORT = replace(WHOLE, prompts=60, cap=512)


def time_family(
    engine: ContinuousEngine, *, is_short: bool, with_general: bool, transformers_s: float
) -> dict[str, Any]:
    requests = workload(engine, SHORT if is_short else WHOLE)
    bound = measure_bound(engine, requests)
    warm_up(engine)
    speed = time_generation(engine, requests)
    result = {
        "tokens_per_s": speed.tokens_per_s,
        "fraction_of_bound": speed.tokens_per_s / bound.tokens_per_s,
        **asdict(speed),
        "bound": asdict(bound),
        "batch_rows": engine.batch_rows(),
        "path": engine.describe()["path"],
        "hardware": torch.cuda.get_device_name(),
    }
    engine.release()
    with quietly():
        if with_general:
            result["general_tokens_per_s"] = time_general_path(engine.model, requests)
            torch.cuda.empty_cache()
        if transformers_s:
            result["transformers"] = time_transformers_batching(
                engine.model, requests, transformers_s
            )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", choices=SHAPES)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--general", action="store_true", help="time our general path too")
    parser.add_argument(
        "--transformers",
        type=float,
        default=0,
        help="run its continuous batching for this many seconds",
    )
    options = parser.parse_args()
    for shape in options.shapes:
        result = time_family(
            ContinuousEngine(random_model(shape, "cuda")),
            is_short=options.short,
            with_general=options.general,
            transformers_s=options.transformers,
        )
        print(json.dumps({"model": shape, **result}), flush=True)


if __name__ == "__main__":
    main()
