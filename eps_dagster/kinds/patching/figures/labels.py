"""Label a scatter plot so that no labels overlap, however its points crowd."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from eps_dagster.reporting.plotting import POINTS_PER_INCH, RULE, SMALL_FONT_SIZE, text_width

# In points.
LINE_HEIGHT = 9.5
GUTTER = 40.0  # between the axes and the column of labels, for the leader lines to fan out in
_RADIUS = 3.5  # of a marker


class Label(NamedTuple):
    text: str
    colour: str


def label_points(axes: Axes, points: NDArray[np.float64], labels: Mapping[int, Label]) -> None:
    """Label some of `points` [n, 2], by index: beside the point if there is room, else in a column
    to the right of the axes. The layout must be frozen, with room for that column."""
    to_page = axes.figure.dpi_scale_trans.inverted() + Affine2D().scale(POINTS_PER_INCH)
    data_to_page = axes.transData + to_page
    page_to_data = data_to_page.inverted()
    frame = axes.bbox.transformed(to_page)
    positions = data_to_page.transform(points)
    obstacles = [Bbox([xy - _RADIUS, xy + _RADIUS]) for xy in positions]

    def write(x: float, y: float, index: int) -> None:
        at = page_to_data.transform((x, y))
        text, colour = labels[index]
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0}
        axes.text(at[0], at[1], text, color=colour, va="center", size=SMALL_FONT_SIZE, bbox=backing)

    # Leaders run rightwards, so going from left to right no leader meets an earlier label.
    crowded = []
    for index in sorted(labels, key=lambda index: positions[index, 0]):
        x, y = positions[index]
        width = text_width(labels[index].text, SMALL_FONT_SIZE)
        box = Bbox.from_bounds(x, y - LINE_HEIGHT / 2, 3 * _RADIUS + width, LINE_HEIGHT)
        others = obstacles[:index] + obstacles[index + 1 :]
        if box.x1 <= frame.x1 and not box.count_overlaps(others):
            write(x + 1.5 * _RADIUS, y, index)
            obstacles.append(box)
        else:
            crowded.append(index)
            obstacles.append(Bbox([(x, y - 0.5), (frame.x1, y + 0.5)]))

    crowded.sort(key=lambda index: positions[index, 1])
    column = spread(positions[crowded, 1], LINE_HEIGHT, frame.y0, frame.y1)
    for index, label_y in zip(crowded, column, strict=True):
        x, y = positions[index]
        bends = [(x, y), (frame.x1, y), (frame.x1 + GUTTER - 3, label_y)]
        leader = page_to_data.transform(bends)
        axes.add_line(Line2D(*leader.T, color=RULE, linewidth=0.5, clip_on=False, zorder=2))
        write(frame.x1 + GUTTER, label_y, index)


def spread(wanted: NDArray[np.float64], gap: float, low: float, high: float) -> NDArray[np.float64]:
    """Return the positions in [low, high], at least `gap` apart, nearest to the ascending `wanted`.

    With the gaps taken out, that is the least-squares fit of a non-decreasing sequence.
    """
    if len(wanted) == 0:
        return wanted
    gaps = gap * np.arange(len(wanted))
    return np.clip(isotonic_regression(wanted - gaps).x, low, high - gaps[-1]) + gaps
