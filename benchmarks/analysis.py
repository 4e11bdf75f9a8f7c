"""The analysis assets at the published size, on made-up answers with planted effects.

    python -m benchmarks.analysis [--cells 3] [--probe-cells 1] [--figures FOLDER]
        [--estimators calibrated] [--device cuda]

The tables are timed on all 39 cells. F_act and the probe need states of 32 layers by 4,096, which
are 0.4 GB a cell, so they are timed on some cells and extrapolated. Each asset runs in a process
of its own, whose peak memory is reported. Times include reading and storing, and not Dagster.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from tests.patching.planted_study import PlantedStudy

LAYERS, WIDTH = 32, 4096
TABLE_ASSETS = ("pair_anchors", "f_cells", "stats", "draw_reads", "secondary")


def in_fresh_process(function: Any, *arguments: Any, **keywords: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **keywords).result()


def measure(study: PlantedStudy, asset: str) -> tuple[PlantedStudy, float, float, float]:
    if asset == "probe":
        import torch

        # Starting torch and CUDA is paid once, so it is not to be multiplied by the cells.
        torch.zeros(1, device="cuda" if torch.cuda.is_available() else "cpu")
    wall, cpu = time.perf_counter(), time.process_time()
    study.run(asset)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    unit = 1 if sys.platform == "darwin" else 1024
    return study, cpu, wall, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report(study: PlantedStudy, asset: str, all_cells: int) -> PlantedStudy:
    study, cpu, wall, peak = in_fresh_process(measure, study, asset)
    cells = len(study.design.cells)
    scale, how = (
        all_cells / cells,
        f"extrapolated from {cells}" if cells < all_cells else "measured",
    )
    times = f"{cpu * scale:7.1f} s CPU {wall * scale:7.1f} s wall"
    print(f"{asset:<13}{times} {peak:5.2f} GB peak   {all_cells} cells, {how}", flush=True)
    return study


def tables(folder: Path, figures: Path | None, **settings: Any) -> list[str]:
    """Gives the names of all cells. The states are narrow and the answers short, which flatters
    only `draw_reads`: it audits the text, and repeats F_act in a cell with cap hits."""
    narrow = {"layers": LAYERS, "width": 8, "probe": {"permutations": 20, "epochs": 30}}
    study = in_fresh_process(PlantedStudy, folder, **narrow, **settings)
    for asset in ("probe", "f_act"):
        study, *_ = in_fresh_process(measure, study, asset)
    for asset in TABLE_ASSETS:
        study = report(study, asset, len(study.design.cells))
    if figures:
        in_fresh_process(PlantedStudy.save_figures, study, figures)
    return list(study.design.cells)


def states(folder: Path, asset: str, cells: Sequence[str], all_cells: int, **settings: Any) -> None:
    study = in_fresh_process(PlantedStudy, folder, cells, layers=LAYERS, width=WIDTH, **settings)
    report(study, asset, all_cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=3, help="for F_act; 0 skips it")
    parser.add_argument("--probe-cells", type=int, default=1, help="0 skips it")
    parser.add_argument("--figures", type=Path, help="also draw the figures, into this folder")
    parser.add_argument("--estimators", choices=("published", "calibrated"), default="published")
    parser.add_argument("--device", default="auto", help="for the probe")
    options = parser.parse_args()
    settings = {"estimators": options.estimators, "model": {"device": options.device}}
    with tempfile.TemporaryDirectory() as scratch:
        cells = tables(Path(scratch), options.figures, **settings)
        for asset, count in {"f_act": options.cells, "probe": options.probe_cells}.items():
            if count:
                states(Path(scratch), asset, cells[:count], len(cells), **settings)


if __name__ == "__main__":
    main()
