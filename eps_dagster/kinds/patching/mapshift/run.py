"""Run a battery of reads over all layers."""

from collections.abc import Mapping
from contextlib import closing

import pyarrow as pa

from eps_dagster.core.progress import Progress
from eps_dagster.inference.background import in_background
from eps_dagster.kinds.patching.layers import layers_at
from eps_dagster.kinds.patching.mapshift.battery import Battery
from eps_dagster.kinds.patching.mapshift.calibrated import CalibratedBattery
from eps_dagster.kinds.patching.mapshift.layer_states import LayerStates
from eps_dagster.kinds.patching.mapshift.reading import StateReader
from eps_dagster.kinds.patching.mapshift.tables import TABLES
from eps_dagster.stats import Estimators

BATTERIES: Mapping[Estimators, type[Battery]] = {
    "calibrated": CalibratedBattery,
    "published": Battery,
}


def run_layers(
    reader: StateReader, num_layers: int, battery: Battery, progress: Progress
) -> dict[str, pa.Table]:
    """The next layer is read while the device works on this one."""
    found, refit_layers = [], layers_at(battery.settings.refit_depths, num_layers)
    with closing(in_background(map(reader.read, range(num_layers)), capacity=1)) as layers:
        for layer, stored in enumerate(layers):
            progress.update(layer, num_layers, "layers")
            states = LayerStates.of(stored, battery.device)
            found.append(battery.run(layer, states, refit=layer in refit_layers))
    return {name: pa.concat_tables(tables[name] for tables in found) for name in TABLES}
