"""Turn per-pair F into each unit's profile by layer and dose, and the contrast of layer types."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import Row
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.layers import FULL_ATTENTION, LINEAR_ATTENTION
from eps_dagster.kinds.patching.samples import Pair, Sample, kept_pairs, mean, pairs_by_unit
from eps_dagster.kinds.patching.settings.analysis import Analysis
from eps_dagster.kinds.patching.units import UnitSpec
from eps_dagster.stats import EFFECT

Kept = dict[tuple[int, float], list[Pair]]  # one unit's pairs, by layer and dose


def kept_by_edit(cells: pa.Table, cell: str, slot: str, settings: Analysis) -> Kept:
    """Apply the grid's filter to each edit of a unit's rows of `stage2_cells` by itself."""
    own = cells.filter((pc.field("cell") == cell) & (pc.field("slot") == slot))
    kept = {}
    for layer, dose in sorted({(row["layer"], row["dose"]) for row in own.to_pylist()}):
        edit = own.filter((pc.field("layer") == layer) & (pc.field("dose") == dose))
        kept[layer, dose] = pairs_by_unit(kept_pairs(edit, settings)).get((cell, slot), [])
    return kept


def layer_profile(
    unit: UnitSpec, kept: Kept, layer_types: Sequence[str], settings: Analysis
) -> list[Row]:
    """The effect is steered minus shuffled. An edit that keeps few pairs, as one that wrecks most
    answers does, is the best only where none keeps enough."""
    rows = []
    for (layer, dose), pairs in kept.items():
        sample = Sample(pairs, unit.by_carrier, settings)
        rows.append(
            {"cell": unit.cell, "slot": unit.slot, "layer": layer, "dose": dose}
            | {"depth": layer / len(layer_types), "layer_type": layer_types[layer]}
            | {"n": len(sample), "is_testable": len(sample) >= settings.min_pairs}
            | interval_columns(STEERED, sample.estimate(STEERED))
            | interval_columns("shuffled", sample.estimate("shuffled"))
            | interval_columns("effect", sample.excess_over("shuffled"))
        )
    measured = (row for row in rows if row["effect_mean"] is not None)
    best = max(measured, key=lambda row: (row["is_testable"], row["effect_mean"]), default=None)
    return [row | {"is_best": row is best} for row in rows]


def attention_contrast(
    unit: UnitSpec, kept: Kept, layer_types: Sequence[str], settings: Analysis
) -> list[Row]:
    """Return, by dose, the effect at full-attention layers minus that at the nearest edited linear
    ones, which keeps depth from passing for type. There are no rows without both types."""
    layers = sorted({layer for layer, _ in kept})
    full = [layer for layer in layers if layer_types[layer] == FULL_ATTENTION]
    linear = [layer for layer in layers if layer_types[layer] == LINEAR_ATTENTION]
    if not (full and linear):
        return []
    nearest = [min(linear, key=lambda other: abs(other - layer)) for layer in full]
    rows, column = [], settings.measure.column
    for dose in sorted({dose for _, dose in kept}):
        # A pair counts once for each couple of layers at both of which it is kept.
        couples, observed = [], set()
        for one, other in zip(full, nearest, strict=True):
            at_full, at_linear = (_effects(kept[each, dose], column) for each in (one, other))
            for pair_id, carrier in sorted(at_full.keys() & at_linear.keys()):
                observed.add(carrier if unit.by_carrier else pair_id)
                cluster = carrier if unit.by_carrier or settings.is_calibrated else pair_id
                couples.append((cluster, at_full[pair_id, carrier], at_linear[pair_id, carrier]))
        gaps = [(cluster, one - other) for cluster, one, other in couples]
        contrast = settings.intervals.clustered_mean(gaps, scale=EFFECT.of_difference)
        rows.append(
            {"cell": unit.cell, "slot": unit.slot, "dose": dose}
            | {"full_layers": full, "linear_layers": nearest}
            | {"n": len(observed), "is_testable": len(observed) >= settings.min_pairs}
            | {"full_mean": mean(effect for _, effect, _ in couples)}
            | {"linear_mean": mean(effect for _, _, effect in couples)}
            | interval_columns("contrast", contrast)
        )
    return rows


def _effects(pairs: Sequence[Pair], column: str) -> dict[tuple[str, str], float]:
    """Return steered minus shuffled, by pair id and carrier."""
    return {
        (pair[STEERED]["pair_id"], pair[STEERED]["carrier"]): (
            pair[STEERED][column] - pair["shuffled"][column]
        )
        for pair in pairs
    }
