"""This module loads Matplotlib, so it is imported only to draw."""

from eps_dagster.extend import Estimate
from eps_dagster.extend.drawing import BLUE, Entry, FigureData, Mark, Panel, Plot, Rows


def draw(data: FigureData) -> Plot:
    rates = data.rows("rates")
    rows = Rows(
        [Entry(rate["prompt"], rate["prompt"]) for rate in rates],
        {"share": Panel("", "share of answers with the trait")},
        {"share": Mark("mean and 95% interval", BLUE, "o")},
        title="How often each system prompt brings out the trait",
        captions=[data.note],
    )
    for rate in rates:
        estimate = Estimate(rate["n"], rate["mean"], rate["lo"], rate["hi"])
        rows.lane(rate["prompt"], "share", "share").interval(estimate)
    return Plot(rows.figure, data.table("rates"))
