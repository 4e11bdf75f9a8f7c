"""What `eps run` costs beyond its steps, on a stand-in engine, at the published size and above.

    python -m benchmarks.orchestration [--scales 1 10]

The study is the published design: 39 cells of 36 contexts, both slots and three arms, with 10
anchor draws and 5 patched ones. A scale multiplies the cells, and so the partitions. Orchestration
is the whole run less the time within the steps' own `build_all`: so it is the imports, statuses,
fingerprints, Parquet, commits, gates and Dagster's runs and events.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from benchmarks.analysis import in_fresh_process

CELLS, CARRIERS = 39, 12


def write_study(root: Path, scale: int) -> None:
    from tests.support.studies import PATTERNS, Lab, save_model

    cells = [f"cell{number}" for number in range(CELLS * scale)]
    rows = [
        {"cell": cell, "value": value, "carrier": f"q{carrier}", "user": f"Q{carrier}?"}
        | {"system": f"{cell} {value}", "pattern": pattern}
        for cell in cells
        for carrier in range(CARRIERS)
        for value, pattern in zip("xyz", PATTERNS, strict=True)
    ]
    families = {cell: {"family": f"P{i % 3}"} for i, cell in enumerate(cells)}
    design = {"slots": ["ce", "pe"], "draws": {"anchors": 10, "grid": 5}, "cells": families}
    Lab(root, save_model(root / "model")).write(rows=rows, probe={"epochs": 1}, **design)


def run(root: Path) -> dict[str, float]:
    from eps_dagster.cli.run import run_study
    from eps_dagster.core.workspace import Workspace
    from eps_dagster.inference import model_host
    from eps_dagster.names import CPU_WORKERS_VARIABLE
    from tests.support.stand_in import StandIn

    model_host.load = StandIn
    os.environ[CPU_WORKERS_VARIABLE] = "0"  # so that every step is timed in this process
    within = {"wall": 0.0, "cpu": 0.0}

    def timing(build_all: Any) -> Any:
        def timed(*arguments: Any) -> Iterator[Any]:
            outputs = build_all(*arguments)
            while True:
                wall, cpu = time.perf_counter(), time.process_time()
                output = next(outputs, None)
                within["wall"] += time.perf_counter() - wall
                within["cpu"] += time.process_time() - cpu
                if output is None:
                    return
                yield output

        return timed

    with chdir(root):
        steps = Workspace.current().find("tone").steps.values()
        for kind, method in {type(step): type(step).build_all for step in steps}.items():
            kind.build_all = timing(method)
        run_study("tone", "stats_json", [], force=False, pilot=False, gpu_only=False)
    unit = 1 if sys.platform == "darwin" else 1024
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return within | {"all_cpu": time.process_time(), "peak_gb": peak_gb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    for scale in parser.parse_args().scales:
        with tempfile.TemporaryDirectory() as scratch:
            in_fresh_process(write_study, root := Path(scratch), scale)
            for which in ("first run", "up to date"):
                started, found = time.perf_counter(), in_fresh_process(run, root)
                wall, cpu = time.perf_counter() - started, found["all_cpu"]
                partitions = len(list(root.glob("eps-data/studies/tone/*/*.json")))
                print(
                    f"x{scale}, {which}, {partitions:,} partitions: orchestration "
                    f"{wall - found['wall']:.0f} s wall and {cpu - found['cpu']:.0f} s CPU, of "
                    f"{wall:.0f} and {cpu:.0f}; peak {found['peak_gb']:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
