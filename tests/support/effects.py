"""Small `f_cells` and probe tables with effects of the test's choosing."""

import pyarrow as pa

F_CELLS = pa.schema(
    [(name, pa.string()) for name in ("cell", "slot", "arm", "pair_id", "carrier")]
    + [(name, pa.float64()) for name in ("f_beh", "f_act", "separation")]
    + [(name, pa.float64()) for name in ("f_gain", "f_loss", "separation_b", "separation_a")]
    + [(name, pa.int64()) for name in ("n_draws", "n_coherent")]
)
PROBES = pa.schema(
    [
        ("cell", pa.string()),
        ("slot", pa.string()),
        ("max_auc", pa.float64()),
        ("band", pa.float64()),
        ("probe_positive", pa.bool_()),
    ]
)


def pair_rows(cell="tone", slot="ce", *, pairs_per_carrier=1, separation=1.0, **f_by_arm):
    """A row per pair and arm. `separation` is one number, or one per pair. The two rubrics
    mirror each other, so that F_gain and F_loss equal F_beh."""
    rows = [
        {
            "cell": cell,
            "slot": slot,
            "arm": arm,
            "pair_id": f"{cell}::{index:03}",
            "carrier": f"c{index // pairs_per_carrier:03}",
            "f_beh": f_beh,
            "f_act": None,
            "separation": separation[index] if isinstance(separation, list) else separation,
            "n_draws": 4,
            "n_coherent": 4,
        }
        for arm, values in f_by_arm.items()
        for index, f_beh in enumerate(values)
    ]
    for row in rows:
        half = row["separation"] and row["separation"] / 2
        row.update(f_gain=row["f_beh"], f_loss=row["f_beh"], separation_b=half, separation_a=half)
    return rows


def planted_rows(rng, effect, cell="tone", slot="ce", *, n=18, **other_effects):
    """Noisy pairs whose steered F is `effect` and whose nulls are 0, unless given."""
    means = {"steered": effect, "shuffled": 0.0, "crosstype": 0.0} | other_effects
    return pair_rows(cell, slot, **{arm: rng.normal(mean, 0.15, n) for arm, mean in means.items()})


def f_cells_table(rows):
    return pa.Table.from_pylist(rows, schema=F_CELLS)


def probes_table(auc_by_unit=None, band=0.8):
    rows = [
        {"cell": cell, "slot": slot, "max_auc": auc, "band": band, "probe_positive": auc > band}
        for (cell, slot), auc in (auc_by_unit or {}).items()
    ]
    return pa.Table.from_pylist(rows, schema=PROBES)
