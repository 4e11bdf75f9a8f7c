"""Declare a ladder's figures: what each reads, and the function that draws it."""

from functools import partial
from typing import Any

from eps_dagster.extend import Figure, Input, every
from eps_dagster.kinds.ladder.design import LadderDesign, has_decay
from eps_dagster.kinds.ladder.partitions import blocks_with_conjuncts
from eps_dagster.kinds.patching.partitions import paired

_UNITS, _CELLS = Input("ladder_stats", "units"), Input("ladder_cells", "ladder_cells")


def _figure(module: str, name: str, *inputs: Input, **more: Any) -> Figure:
    return Figure(name, f"{__name__}.{module}:{name}", inputs, **more)


def _decay(module: str, name: str, *tables: str, version: int = 1) -> Figure:
    return _figure(module, name, Input("decay_stats", *tables), version=version, when=has_decay)


def _separation_settings(design: LadderDesign) -> dict[str, Any]:
    bars = design.ladder.gates.separation.model_dump(include={"min_target", "min_netted"})
    return {"rungs": list(design.ladder.rungs), "bars": bars}


_rungs, _measurements = partial(_figure, "rungs"), partial(_figure, "measurements")
FIGURES = (
    _rungs("ladder", _UNITS),
    _rungs("ladder_carriers", _UNITS, _CELLS),
    _rungs("ladder_trends", Input("ladder_stats", "trends", "folds")),
    _rungs("ladder_asymmetry", Input("ladder_stats", "asymmetry"), _CELLS, version=2),
    _measurements("ladder_separation", Input("anchor_gate", "gate"), settings=_separation_settings),
    _measurements("ladder_bridge", Input("ladder_reads", "bridge")),
    _measurements("ladder_agreement", Input("ladder_reads", "measures", "agreement")),
    _measurements("ladder_diagnostics", _UNITS, _CELLS, Input("bank", "pairs", of=every(paired))),
    _measurements(
        "ladder_conjuncts", Input("ladder_reads", "conjuncts"), when=blocks_with_conjuncts
    ),
    _decay("decay_curves", "decay_raw", "curves", version=2),
    _decay("decay_curves", "decay_raw_carriers", "means"),
    _decay("decay_curves", "decay_normalised", "curves", version=2),
    _decay("decay_curves", "decay_normalised_carriers", "means"),
    _decay("decay_contrast", "decay_contrast", "units"),
    _decay("decay_contrast", "decay_contrast_carriers", "carriers"),
    _decay("decay_contrast", "decay_sensitivity", "units", "sensitivity"),
    _decay("decay_contrast", "decay_retention", "retention"),
)
