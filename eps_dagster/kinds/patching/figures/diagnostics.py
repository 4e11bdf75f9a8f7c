"""Show whether the answers are fit to be read: their form, and how far the anchors lie apart."""

import pyarrow as pa

from eps_dagster.extend import Estimate, grouped, schema
from eps_dagster.extend.drawing import BLUE, GREY, INK, Entry, FigureData, Mark, Panel, Plot, Rows
from eps_dagster.kinds.patching.design import measured_cells
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.inputs import analysis_of
from eps_dagster.kinds.patching.samples import SEPARATIONS, is_separated

_SHARES = ("cap_hit_share", "flagged_share")
_DIAGNOSTICS = schema(
    "cell slot arm",
    **{f"excess_incoherence_{part}": pa.float64() for part in ("mean", "lo", "hi")},
    **dict.fromkeys(_SHARES, pa.float64()),
    n_post_exclusion=pa.int64(),
)


def diagnostics(data: FigureData) -> Plot:
    """Draw a row for each cell and slot, controls included."""
    cells, options, rates = data.design.cells, data.design.settings, data.rows("draw_rates")
    blocks = [
        {"cell": cell.name, "slot": slot, "anchors_of": cells[cell.owner].name}
        for cell in cells.values()
        for slot in options.slots
    ]
    unit_of = forest.by_unit(data.rows("units"))
    disrupted = grouped(data.rows("disruption"), "cell", "slot", "arm")
    rows = [
        row
        | disrupted.get((row["cell"], row["slot"], row["arm"]), [{}])[0]
        | {"cap_hit_share": row["n_hit_base_cap"] / row["n_draws"]}
        | {"flagged_share": row["n_flagged"] / row["n_draws"]}
        | {"n_post_exclusion": unit_of.get((row["cell"], row["slot"]), {}).get("n_post_exclusion")}
        for row in rates
    ]
    plotted = pa.Table.from_pylist(rows, _DIAGNOSTICS)
    rows, max_share = plotted.to_pylist(), options.gates.cap_hit.max_share
    hits, flags, counts = (plotted[name].to_pylist() for name in (*_SHARES, "n_post_exclusion"))
    excess = forest.ends_of(rows, "excess_incoherence")
    panels = {
        "excess": Panel("Incoherent", "Share, less the anchors'", [*excess, 0.05], (0.0,)),
        "cap_hit_share": Panel("Cap hits", "Share of answers", [*hits, 0.05], (0.0, max_share)),
        "flagged_share": Panel("Audit flags", "Share of answers", [*flags, 0.05], (0.0,)),
        "n": Panel("Pairs kept", "n", counts, (0.0, options.stats.min_pairs)),
    }
    caption = (
        f"Cap hits are counted at {rates[0]['base_cap']} tokens. The audits flag an answer that is "
        "empty, in another script, repetitive or has a think tag. Dashed lines are the share of "
        f"cap hits that is tolerated and the n that a test needs. {forest.UNTESTABLE_KEY}"
    )
    frame = Rows(
        forest.by_slot(blocks),
        panels,
        forest.arm_lanes(rows),
        title="Coherence, cap hits, audits and sample size",
        captions=[f"Black ticks are the cell's anchors. {caption}", data.note],
        panel_width=125,
    )
    by_block, by_arm = grouped(rows, "cell", "slot"), grouped(rows, "cell", "arm")
    for key, block in forest.by_unit(blocks).items():
        for row in by_block.get(key, []):
            found = forest.interval_of(row, "excess_incoherence")
            frame.lane(key, "excess", row["arm"]).interval(found)
            for name in _SHARES:
                frame.lane(key, name, row["arm"]).interval(Estimate(0, row[name]))
        for name in _SHARES:
            for row in by_arm.get((block["anchors_of"], "anchors"), []):
                frame.whole(key, name, Mark("", INK, "|")).swarm([], row[name])
        if key not in by_block:
            frame.blank(key, "excess", "not run")
        if unit := unit_of.get(key):
            lane = frame.whole(key, "n", Mark("", INK, "o"))
            lane.interval(Estimate(0, unit["n_post_exclusion"]), hollow=forest.is_untestable(unit))
        else:
            frame.blank(key, "n", "control")
    return Plot(frame.figure, plotted)


def anchor_separation(data: FigureData) -> Plot:
    settings, cells = analysis_of(data), [cell.name for cell in measured_cells(data.design)]
    # Either table has a row or more for each pair, with the separation that the tested F needs.
    anchors = data.table("f_cells" if settings.is_calibrated else "pair_anchors")
    measure, bar = settings.measure, settings.min_separation
    column = SEPARATIONS[measure]
    names = ["cell", "pair_id", *dict.fromkeys(["separation", column])]
    plotted = anchors.group_by(names, use_threads=False).aggregate([])
    rule = f"they lie {bar:g} or more apart, in either direction"
    panel = Panel("", "Ceiling - floor, in judge contrast", [-2, 2], (-bar, 0.0, bar))
    if settings.is_calibrated:
        rule = f"the ceiling is {bar / 2:g} or more above the floor"
        panel = Panel("", "Ceiling - floor, in B's score over 100", [-1, 1], (0.0, bar / 2))
    caption = (
        f"One point per pair that has a floor and a ceiling. It is hollow unless {rule}. Beside "
        "each row: the separated pairs, of all."
    )
    frame = Rows(
        [Entry(cell, cell) for cell in cells],
        {"separation": panel},
        {},
        title="How far apart each pair's anchors lie",
        captions=[caption, data.note],
        panel_width=340,
        min_row_height=14,
    )
    by_cell = grouped(plotted.to_pylist(), "cell")
    for cell in cells:
        pairs = by_cell.get((cell,), [])
        kept = [pair[column] for pair in pairs if is_separated(pair, measure, bar)]
        dropped = [p[column] for p in pairs if p[column] is not None and p[column] not in kept]
        frame.whole(cell, "separation", Mark("", BLUE, "o")).swarm(kept)
        frame.whole(cell, "separation", Mark("", GREY, "o")).swarm(dropped, hollow=True)
        frame.note(cell, "separation", f"{len(kept)} of {len(pairs)}")
        if not kept and not dropped:
            frame.blank(cell, "separation", "no anchors scored")
    return Plot(frame.figure, plotted)
