"""A whole patching study with known answers, on the engine's own path and on the general one.

python trained_study.py FOLDER

It trains the model of `trained_model.py`, and runs `eps run` on it in two workspaces under FOLDER.
The last line printed is JSON. The exit status is 1 if `failures` there is not empty.
"""

import argparse
import csv
import json
import os
import random
import sys
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from study_share import eps
from trained_model import CELLS, SLOTS, Size, filler, system_message, train

from eps_dagster.core.workspace import Workspace

STUDY = "facts"
ARMS = ("steered", "shuffled", "crosstype", "first_token")
STANDARD_ERRORS = 3.0  # allowed between two means, of which 28 pairs are compared
TRAINING_ERROR = 0.05  # allowed on top, between a mean F and the one that was trained for

# The heads are those of Qwen3.5-9B, and prompts and answers cross the pages of 64 tokens.
SIZE = Size(
    hidden=256,
    head_dim=256,
    linear_head_dim=128,
    longest_question=60,
    longest_answer=64,
    batch=128,
    steps=500,
    learning_rate=1.5e-3,
)
# Enough to repeat the stated value, which the gates demand, but not to follow a patch.
SMOKE_SIZE = Size(32, 16, 16, 4, 6, batch=8, steps=100, learning_rate=1e-2)


@dataclass(frozen=True)
class Run:
    paths: list[str]  # that the manifests of the generating assets name
    generated: int
    answers: dict[str, str]
    verdicts: dict[tuple[str, str], tuple[str, str]]  # by cell and slot: causal, and the quadrant
    f: dict[tuple[str, str, str], tuple[float, float]]  # by cell, slot and arm: mean, and its error


def expected_verdicts(cell: str, slot: str) -> tuple[str, str]:
    is_used = CELLS[cell].follows[slot] > 0
    return ("positive", "stored-and-used") if is_used else ("null", "stored-but-unusable")


def expected_f(cell: str, slot: str, arm: str) -> float:
    """F is the gain of B's value, which no donor but B brings."""
    return CELLS[cell].follows[slot] if arm == "steered" else 0.0


def bank_rows(size: Size, num_carriers: int) -> list[dict[str, str]]:
    rng, rows = random.Random("bank"), []
    for carrier in range(num_carriers):
        padding, user = filler(rng, size.longest_question // 4), filler(rng, size.longest_question)
        rows += [
            {"cell": name, "value": value, "carrier": f"c{carrier}", "user": user}
            | {"system": system_message(name, value, padding), "pattern": rf"\b{value}\b"}
            for name, cell in CELLS.items()
            for value in cell.values
        ]
    return rows


def write_study(root: Path, model: dict[str, str], size: Size, is_smoke: bool) -> None:
    """All that is not set here is at its default, the gates included."""
    study = {
        "kind": "patching",
        "name": STUDY,
        "model": model,
        "bank": "bank.csv",
        "arms": list(ARMS),
        "sampling": {"max_new_tokens": size.longest_answer},
        "judge": {"kind": "rules"},
    }
    if is_smoke:
        study |= {"draws": {"anchors": 4, "grid": 1}, "sampling": {"max_new_tokens": 24}}
        study |= {"gates": {"separation": {"on_fail": "warn"}}, "probe": {"permutations": 20}}
    rows, folder = bank_rows(size, 2 if is_smoke else 12), root / "studies"
    folder.mkdir(parents=True)
    (folder / f"{STUDY}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    with (folder / "bank.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def run_study(root: Path, *options: str) -> Run:
    for name in ("EPS_HOME", "EPS_WORKSPACE"):  # either could give the two runs one store
        os.environ.pop(name, None)
    with chdir(root):
        eps("run", STUDY, *options)

    workspace = Workspace(root)
    details = [each.details for each in workspace.store.all_current(STUDY)]
    with workspace.connect() as connection:
        answers = connection.sql("select rollout_id, text from rollouts").fetchall()
        units = connection.sql("select cell, slot, causal_verdict, quadrant from units").fetchall()
        means = connection.sql(
            "select cell, slot, arm, avg(f_gain), stddev(f_gain) / sqrt(count(f_gain))"
            " from f_cells group by all order by all"
        ).fetchall()
    return Run(
        paths=sorted({each["path"] for each in details if each.get("generated")}),
        generated=sum(each.get("generated", 0) for each in details),
        answers=dict(answers),
        verdicts={row[:2]: row[2:] for row in units},
        f={row[:3]: tuple(np.array(row[3:], float).tolist()) for row in means},
    )


def failures(runs: dict[str, Run]) -> list[str]:
    """Where the runs, by the path that each should have taken, miss the design or each other."""
    found = []
    for path, run in runs.items():
        if run.paths != [path]:
            found.append(f"{path}: the answers were generated on {run.paths}")
        for unit in ((cell, slot) for cell in CELLS for slot in SLOTS):
            if (verdicts := run.verdicts.get(unit)) != expected_verdicts(*unit):
                found.append(f"{path}: the verdicts of {' '.join(unit)} are {verdicts}")
        for key, (mean, error) in run.f.items():
            # Negated, so that an undefined F fails.
            if not abs(mean - expected_f(*key)) <= STANDARD_ERRORS * error + TRAINING_ERROR:
                found.append(f"{path}: F of {' '.join(key)} is {mean:.2f}")
    own, general = runs.values()
    for key, (mean, error) in own.f.items():
        if abs(mean - general.f[key][0]) > STANDARD_ERRORS * np.hypot(error, general.f[key][1]):
            found.append(f"the paths differ in F of {' '.join(key)}")
    return found


def summary(runs: dict[str, Run]) -> dict[str, Any]:
    own, general = runs.values()
    shared = own.answers.keys() & general.answers.keys()
    return {
        "generated": {" and ".join(run.paths): run.generated for run in runs.values()},
        "same_answers": np.mean([own.answers[key] == general.answers[key] for key in shared]),
        "largest_f_difference": max(abs(own.f[key][0] - general.f[key][0]) for key in own.f),
        "failures": failures(runs),
    }


def print_table(runs: dict[str, Run]) -> None:
    print(f"\n{'':24}{'expected':>9}", *(f"{path:>16}" for path in runs))
    for key in runs["general"].f:
        means = ("{:8.3f} ± {:.3f}".format(*run.f[key]) for run in runs.values())
        verdicts = [run.verdicts[key[:2]][1] for run in runs.values() if key[2] == "steered"]
        print(f"{' '.join(key):24}{expected_f(*key):9.2f}", *means, *verdicts)


def run_on_both_paths(folder: Path, size: Size, is_smoke: bool) -> dict[str, Run]:
    """`folder` holds the model, and gets a workspace for each path."""
    runs, on_gpu = {}, torch.cuda.is_available()
    model = {"id": str(folder / "model"), "dtype": "bfloat16" if on_gpu else "float32"}
    options = ("--asset", "stats_json") if is_smoke else ()
    for path, setting in (("fast" if on_gpu else "continuous", "auto"), ("general", "general")):
        write_study(folder / path, model | {"path": setting}, size, is_smoke)
        runs[path] = run_study(folder / path, *options)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new folder for the model and the results")
    parser.add_argument("--smoke", action="store_true", help="too small for a verdict; for a CPU")
    arguments = parser.parse_args()
    folder, size = arguments.folder.resolve(), SMOKE_SIZE if arguments.smoke else SIZE
    if folder.exists():
        parser.error(f"{folder} exists. Name a new folder, so that no answer is reused.")

    start = time.perf_counter()
    divergence = train(folder / "model", size, "cuda" if torch.cuda.is_available() else "cpu")
    training = {"training_s": time.perf_counter() - start, "kl_at_value": divergence}
    runs = run_on_both_paths(folder, size, arguments.smoke)
    print_table(runs)
    print(json.dumps(result := training | summary(runs)))
    sys.exit(1 if result["failures"] else 0)


if __name__ == "__main__":
    main()
