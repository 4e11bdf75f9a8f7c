"""Run a battery of reads over all layers."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from eps_dagster.core.progress import Progress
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
    with ThreadPoolExecutor(1) as pool:
        stored = pool.submit(reader.read, 0)
        for layer in range(num_layers):
            progress.update(layer, num_layers, "layers")
            states = LayerStates.of(stored.result(), battery.device)
            if layer + 1 < num_layers:
                stored = pool.submit(reader.read, layer + 1)
            found.append(battery.run(layer, states, refit=layer in refit_layers))
            del states  # or two layers would be in memory at once
    return {name: pa.concat_tables(tables[name] for tables in found) for name in TABLES}
