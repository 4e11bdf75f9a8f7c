"""The CPU time of the `bank` asset as carriers grow: `python -m benchmarks.bank`."""

import tempfile
import time
from itertools import product
from pathlib import Path

from tests.support.studies import Lab, save_model


def measure(lab: Lab, carriers: int, *, are_shared: bool) -> float:
    """Two cells of three values."""
    rows = [
        {"cell": cell, "value": f"v{v}", "carrier": f"{'c' if are_shared else cell}{c}"}
        | {"system": f"{cell} {v}", "user": f"Question {c}?", "pattern": f"{cell}{v}"}
        for cell, c, v in product("ab", range(carriers), range(3))
    ]
    lab.write(rows=rows)
    started = time.process_time()
    lab.build(until="bank")
    return time.process_time() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(Path(scratch), save_model(Path(scratch, "model")))
        measure(lab, 2, are_shared=True)  # the imports
        for are_shared, carriers in product((True, False), (125, 250, 500, 1000)):
            seconds = measure(lab, carriers, are_shared=are_shared)
            print(
                f"{carriers:>5} carriers, {'shared' if are_shared else 'disjoint'}: {seconds:.1f} s"
            )
