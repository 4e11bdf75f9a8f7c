"""Prints the tables of docs/calibration.md, and fails if a case misses its target.

python -m benchmarks.calibration [--parts PART ...] [--estimators published] [--max-runs N]
"""

import argparse
import sys
from importlib import import_module
from typing import get_args

from benchmarks.calibration.cases import PARTS, Result, TestCase, run
from eps_dagster.stats import Estimators

HEADER = ("Quantity", "Data", "Size", "Runs", "Covers", "Width", "False positives", "Power")


def cells(result: Result) -> list[str]:
    case, errors = result.case, result.errors / max(result.runs, 1)
    rates = [f"{1 - errors:.1%}", f"{result.width or 0:.2f}", ""]
    if isinstance(case, TestCase):
        rates = [
            "",
            "",
            f"{errors:.1%}" + ("" if case.level == 0.05 else f" (level {case.level:.1%})"),
        ]
    power = "" if result.power is None else f"{result.power:.0%}"
    return [case.quantity, case.data, case.size, f"{result.runs:,}", *rates, power]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--estimators", choices=get_args(Estimators), default="calibrated")
    parser.add_argument("--max-runs", type=int)
    options, faults = parser.parse_args(), []
    for part in options.parts:
        print(f"\n### {PARTS[part]}\n\n| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
        for case in import_module(f"{__package__}.{part}").cases(options.estimators):
            result = run(case, options.max_runs)
            print(f"| {' | '.join(cells(result))} |", flush=True)
            faults += [f"{case.quantity}, {case.data}, {case.size}: {f}" for f in result.faults]
    print(*faults, sep="\n", file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
