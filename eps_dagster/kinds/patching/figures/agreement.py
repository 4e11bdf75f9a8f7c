"""Show whether the judge-free F_act ranks the units as the judge does."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from eps_dagster.core.tables import grouped
from eps_dagster.extend import Row
from eps_dagster.extend.drawing import INK, FigureData, Plot, page
from eps_dagster.kinds.patching.figures import forest
from eps_dagster.kinds.patching.figures.depth import Depth, depth_of
from eps_dagster.kinds.patching.figures.marks import ARM_MARKS
from eps_dagster.reporting.panels import say_empty
from eps_dagster.reporting.plotting import DASHED, RULE


def act_beh_agreement(data: FigureData) -> Plot:
    layers, agreement = data.table("f_act_layers"), data.table("act_agreement")
    depth = depth_of(data)
    screened = layers.filter(pc.field("is_read_layer") & pc.field("is_screened"))
    points, by_layer = screened.to_pylist(), agreement.to_pylist()
    legend = []
    for row in sorted(by_layer, key=lambda row: list(ARM_MARKS).index(row["arm"])):
        if row["is_read_layer"]:
            rho = "undefined" if row["rho"] is None else f"{row['rho']:.2f}"
            mark = ARM_MARKS[row["arm"]]
            legend.append(mark.points([], []))
            legend[-1].set_label(f"{mark.label}: Spearman {rho}, n = {row['n_units']}")
    caption = (
        "Left: one point per cell, slot and arm, from the pairs whose anchors separate, if they "
        f"vary in both quantities. {forest.UNTESTABLE_KEY} Right: the same correlation at every "
        f"layer, with the read layer as a solid vertical. {depth.caption}"
    )
    title = "F_act against F_beh"
    figure = page(
        500, 245, title=title, legend=legend, legend_columns=2, captions=[caption, data.note]
    )
    scatter, profile = figure.subplots(1, 2)
    _scatter(scatter, points, forest.by_unit(data.rows("units")))
    _profile(profile, by_layer, depth)
    rows = [row | {"panel": "units"} for row in points]
    rows += [row | {"panel": "layers"} for row in by_layer]
    columns = pa.unify_schemas([pa.schema({"panel": pa.string()}), layers.schema, agreement.schema])
    return Plot(figure, pa.Table.from_pylist(rows, columns))


def _scatter(axes: Axes, points: Sequence[Row], unit_of: dict[tuple[object, str], Row]) -> None:
    marked = [p | {"hollow": forest.is_untestable(unit_of[p["cell"], p["slot"]])} for p in points]
    for (arm, hollow), members in grouped(marked, "arm", "hollow").items():
        x, y = ([point[column] for point in members] for column in ("f_beh_mean", "f_act_mean"))
        axes.add_line(ARM_MARKS[arm].points(x, y, hollow=hollow, scale=0.85))
    values = [0, 1, *(point[column] for point in points for column in ("f_beh_mean", "f_act_mean"))]
    limits = forest.padded(values)
    axes.plot(limits, limits, color=RULE, linewidth=0.6, linestyle=DASHED, zorder=1)
    axes.set(xlim=limits, ylim=limits, xlabel="Mean F_beh", ylabel="Mean F_act at the read layer")
    if not points:
        say_empty(axes, "untestable: no unit has both")


def _profile(axes: Axes, by_layer: Sequence[Row], depth: Depth) -> None:
    depth.frame(axes, chance=0)
    for (arm,), rows in grouped(by_layer, "arm").items():
        depth.curve(axes, depth.series(rows, "rho"), ARM_MARKS[arm], width=0.8, scale=0.6)
    for layer in {row["layer"] for row in by_layer if row["is_read_layer"]}:
        axes.axvline(depth.of_layer[layer], color=INK, linewidth=0.6, zorder=1.6)
    axes.set(ylim=(-1.05, 1.05), ylabel="Spearman across units")
    if all(row["rho"] is None for row in by_layer):
        say_empty(axes, "untestable: too few units")
