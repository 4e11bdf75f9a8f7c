"""Hand each figure its tables, in the bank's order."""

from functools import cached_property

import pyarrow as pa

from eps_dagster.extend.drawing import FigureData, Plot
from eps_dagster.kinds.patching.design import Design, in_bank_order, measured_cells
from eps_dagster.kinds.patching.effect_measures import SWAP
from eps_dagster.kinds.patching.figures import balance, diagnostics, layer_maps, levels, routes
from eps_dagster.kinds.patching.figures.agreement import act_beh_agreement
from eps_dagster.kinds.patching.figures.depth import Depth
from eps_dagster.kinds.patching.figures.lengths import length_matched
from eps_dagster.kinds.patching.figures.nulls import null_by_donor
from eps_dagster.kinds.patching.figures.probe_curves import probe_curves
from eps_dagster.kinds.patching.samples import Row, kept_pairs
from eps_dagster.kinds.patching.secondary.groups import groups_of


def draw(data: FigureData) -> Plot:
    return _Drawing(data).draw(data.name)


class _Drawing:
    """It reads only the tables that the figure at hand needs."""

    def __init__(self, data: FigureData) -> None:
        self._design: Design = data.design
        self._options, self._groups = self._design.settings, groups_of(self._design)
        self._table, self._note = data.table, data.note

    def draw(self, name: str) -> Plot:
        options, groups, table, note = self._options, self._groups, self._table, self._note
        stats, measure = options.analysis, options.analysis.measure
        match name:
            case "probe_layers":
                curves = self._table("curves")
                return layer_maps.probe_layers(self._probes, curves, self._depth, note)
            case "probe_curves_ce" | "probe_curves_pe":
                curves, slot = self._table("curves"), name.rpartition("_")[2]
                return probe_curves(slot, self._probes, curves, self._depth, note)
            case "route_contrasts":
                return routes.route_contrasts(groups.routes, self._unit_table, measure, note)
            case "route_contrasts_pairs":
                units = self._unit_table
                return routes.route_contrasts_pairs(groups.routes, units, self._kept, measure, note)
            case "conflict_balance":
                return balance.conflict_balance(self._conflicts, table("conflict_balance"), note)
            case "conflict_balance_pairs":
                means = table("conflict_balance")
                separated = kept_pairs(table("pair_effects"), stats, SWAP)
                return balance.conflict_balance_pairs(self._conflicts, means, separated, note)
            case "recency_load":
                slopes = table("level_slopes").to_pylist()
                return levels.recency_load(groups.series, self._units, slopes, measure, note)
            case "recency_load_pairs":
                kept = self._kept.to_pylist()
                return levels.recency_load_pairs(groups.series, options.slots, kept, measure, note)
            case "diagnostics":
                return self._diagnostics()
            case "anchor_separation":
                cells = [cell.name for cell in measured_cells(self._design)]
                source = "f_cells" if stats.is_calibrated else "pair_anchors"
                return diagnostics.anchor_separation(cells, self._table(source), stats, note)
            case "length_matched":
                pairs, reach = self._table("pairs"), options.secondary.max_len_delta
                recounts = table("length_matched")
                return length_matched(self._units, recounts, pairs, reach, measure, note)
            case "f_act_layers":
                return layer_maps.f_act_layers(
                    self._units, table("f_act_layers"), self._depth, note
                )
            case "act_beh_agreement":
                layers, agreement = table("f_act_layers"), table("act_agreement")
                return act_beh_agreement(self._units, layers, agreement, self._depth, note)
            case "shuffled_by_donor":
                return self._null_by_donor("shuffled", options.secondary.ordinal_cells)
            case "crosstype_by_donor":
                return self._null_by_donor("crosstype", ())
        raise ValueError(f"no secondary figure is called {name!r}")

    def _diagnostics(self) -> Plot:
        cells, options = self._design.cells, self._options
        blocks = [
            {"cell": cell.name, "slot": slot, "anchors_of": cells[cell.owner].name}
            for cell in cells.values()
            for slot in options.slots
        ]
        rates, disruption = (self._table(name).to_pylist() for name in ("draw_rates", "disruption"))
        limits = options.gates.cap_hit.max_share, options.stats.min_pairs
        return diagnostics.diagnostics(blocks, self._units, rates, disruption, limits, self._note)

    def _null_by_donor(self, arm: str, always: tuple[str, ...]) -> Plot:
        breakouts, kept = self._table("null_breakouts"), self._kept.to_pylist()
        measure = self._options.analysis.measure
        return null_by_donor(arm, self._units, breakouts, kept, always, measure, self._note)

    @cached_property
    def _unit_table(self) -> pa.Table:
        return in_bank_order(self._table("units"), self._design)

    @property
    def _units(self) -> list[Row]:
        return self._unit_table.to_pylist()

    @property
    def _conflicts(self) -> list[Row]:
        return [unit for unit in self._units if unit["cell"] in self._groups.conflicts]

    @property
    def _probes(self) -> list[Row]:
        return in_bank_order(self._table("probes"), self._design).to_pylist()

    @property
    def _kept(self) -> pa.Table:
        return kept_pairs(self._table("pair_effects"), self._options.analysis)

    @property
    def _depth(self) -> Depth:
        return Depth(self._table("model")["layer_types"][0].as_py())
