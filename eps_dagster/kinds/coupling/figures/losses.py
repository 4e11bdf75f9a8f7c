"""Draw loss curves."""

from collections.abc import Sequence

import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eps_dagster.extend import Row, grouped
from eps_dagster.extend.drawing import FigureData, Plot, page
from eps_dagster.kinds.coupling.figures.style import COLOURS, condition_page, marker

MARKED_STEPS = 20


def loss_curve(losses: Sequence[Row], title: str) -> Plot:
    is_broken = None in (losses[-1]["loss"], losses[-1]["grad_norm"])
    caption = f"Stopped at step {losses[-1]['step']}: not finite." if is_broken else None
    figure = page(360, 150, title=title, legend=(), captions=[caption])
    _curves(figure.subplots(), losses).set_ylabel("loss")
    return Plot(figure, pa.Table.from_pylist(losses))


def training_losses(data: FigureData) -> Plot:
    losses = data.rows("losses")
    about = (
        "A line for each condition and seed. DPO's loss starts at ln 2; the others are per token."
    )
    conditions = (row["condition"] for row in losses)
    figure = condition_page(160, "Training loss", conditions, [about, data.note])
    stages = grouped(losses, "stage")
    (panels,) = figure.subplots(1, len(stages), squeeze=False)
    for axes, ((stage,), rows) in zip(panels, stages.items(), strict=True):
        _curves(axes, rows).set_title(stage)
    panels[0].set_ylabel("loss")
    return Plot(figure, pa.Table.from_pylist(losses))


def _curves(axes: Axes, losses: Sequence[Row]) -> Axes:
    for (condition, _), rows in grouped(losses, "condition", "seed").items():
        steps, values = ([row[column] for row in rows] for column in ("step", "loss"))
        mark = marker(condition) if len(rows) <= MARKED_STEPS else None
        axes.plot(steps, values, color=COLOURS[condition], lw=0.8, marker=mark, ms=3)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_xlabel("optimiser step")
    return axes
