"""Time the `mapshift` asset at the published size, on synthetic states read from a store on disk.

    python -m benchmarks.mapshift [--layers 32] [--hidden 4096] [--estimators published]
        [--device cuda]

Layers are independent, so fewer may be timed and the totals scaled to 32. The refits are scaled
to three layers. The store takes 0.3 GB a layer, in the system's temporary folder. A layer is read
while the one before is fitted, so the reading counts in the CPU time of whichever part that is.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import torch

from eps_dagster.core.job import Job
from eps_dagster.core.progress import Progress
from eps_dagster.engine.loading import resolve_device
from eps_dagster.kinds.patching.layers import layers_at
from eps_dagster.kinds.patching.mapshift import battery
from eps_dagster.kinds.patching.mapshift.choice import ForcedChoice
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.reading import StateReader
from eps_dagster.kinds.patching.mapshift.run import BATTERIES, run_layers
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.store import Store

CELLS, VALUES, CARRIERS, ANCHOR_DRAWS, GRID_DRAWS, PUBLISHED_LAYERS = 39, 3, 12, 10, 5, 32
ARMS = ("steered", "shuffled", "crosstype")

# What is timed, and whether it is done at every layer. None stands for the chosen battery.
PARTS = {
    "averaging the states": (LayerStates, "of", True),
    "ridge, 12 folds": (None, "_fit", True),
    "ridge, refits": (None, "_refit_cosines", False),
    "similarities, for kNN and 2AFC": (battery, "similarities", True),
    "2AFC, drawing its null": (ForcedChoice, "__init__", False),
    "2AFC, scores and intervals": (ForcedChoice, "score", True),
    "shift's deranged null": (None, "_deranged", True),
}


def cell_files(cell: int, layers: int, hidden: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each of a cell's shards, as its asset, its partition and its files."""
    rng = np.random.default_rng(cell)

    def noise(*shape: int) -> np.ndarray:
        return rng.random((*shape, layers, hidden), np.float32) - 0.5

    def answers(means: np.ndarray, draws: int, rows: list[dict[str, str]]) -> dict[str, Any]:
        drawn = [row | {"draw": draw, "n_tokens": 1} for row in rows for draw in range(draws)]
        states = means.repeat(draws, axis=0) + noise(len(drawn))
        return {"rollouts": drawn, "answer_states": states.astype(np.float16)}

    name, places = f"cell{cell}", list(product(range(CARRIERS), range(VALUES)))
    ids = [f"{name}::{value}::{carrier}" for carrier, value in places]
    b_of = [carrier * VALUES + (value + 1) % VALUES for carrier, value in places]
    contexts = [
        {"context_id": ids[a], "cell": name, "carrier": str(carrier)}
        for a, (carrier, _) in enumerate(places)
    ]
    pairs = [
        {"pair_id": ids[a], "cell": name, "carrier": contexts[a]["carrier"], "is_intact": True}
        | {"context_a": ids[a], "context_b": ids[b], "value_a": a % VALUES, "value_b": b % VALUES}
        for a, b in enumerate(b_of)
    ]
    states = (noise(CARRIERS, 1) + noise(1, VALUES)).reshape(-1, layers, hidden) + noise(len(ids))
    slots = [{"context_id": each, "slot": "ce", "position": 0, "state_key": each} for each in ids]
    mapped = np.roll(states, 1, axis=-1)
    yield "bank", name, {"contexts": contexts, "pairs": pairs}
    yield "vc_bank", name, {"slots": slots, "states": states}
    yield "anchors", name, answers(mapped, ANCHOR_DRAWS, [{"context_id": each} for each in ids])
    for arm in ARMS:
        reached = mapped[b_of] if arm == "steered" else mapped
        rows = [{"arm": arm, "pair_id": each} for each in ids]
        yield "grid", f"{name}__ce__{arm}", answers(reached, GRID_DRAWS, rows)


def stored_job(store: Store, shards: Iterable[tuple[str, str, dict[str, Any]]]) -> Job:
    inputs = []
    for asset, partition, files in shards:
        stored = {
            name: store.put(name, pa.Table.from_pylist(it) if isinstance(it, list) else it)
            for name, it in files.items()
        }
        manifest = Manifest.model_construct(asset=asset, partition=partition, files=stored)
        inputs.append((manifest, tuple(files)))
    return Job(store, "all", inputs)


def timed(function: Callable[..., Any], seconds: np.ndarray) -> Callable[..., Any]:
    """Add each call's wall and CPU time to `seconds`."""

    def call(*arguments: Any) -> Any:
        started = np.array([time.perf_counter(), time.process_time()])
        result = function(*arguments)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds[:] += np.array([time.perf_counter(), time.process_time()]) - started
        return result

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=PUBLISHED_LAYERS)
    parser.add_argument("--hidden", type=int, default=4096)
    parser.add_argument("--estimators", choices=BATTERIES, default="calibrated")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    device = str(resolve_device(options.device))

    seconds: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    total, chosen, settings = np.zeros(2), BATTERIES[options.estimators], MapShiftSettings()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as patches:
        cells = (cell_files(cell, options.layers, options.hidden) for cell in range(CELLS))
        job = stored_job(Store(Path(folder)), chain.from_iterable(cells))
        for part, (owner, name, _) in PARTS.items():
            measured = timed(getattr(owner or chosen, name), seconds[part])
            patches.enter_context(mock.patch.object(owner or chosen, name, measured))
        reader = StateReader(job, ANCHOR_DRAWS)
        reads = timed(chosen, total)(reader.layout, settings, 0.95, device)
        timed(run_layers, total)(reader, options.layers, reads, Progress())

    seconds["the rest"] = total - sum(seconds.values())
    scale = PUBLISHED_LAYERS / options.layers
    print(
        f"Seconds for 32 layers on {device}{f', extrapolated from {options.layers}' * (scale != 1)}"
    )
    print(f"{'':34}{'wall':>8}{'CPU':>8}")
    for part in seconds:
        seconds[part] *= scale if part not in PARTS or PARTS[part][2] else 1
    seconds["ridge, refits"] *= 3 / len(layers_at(settings.refit_depths, options.layers))
    for part, (wall, cpu) in {**seconds, "total": sum(seconds.values())}.items():
        print(f"{part:34}{wall:8.1f}{cpu:8.1f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
