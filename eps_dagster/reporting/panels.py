"""Draw small multiples: one titled panel for each of many things, on common axes."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eps_dagster.reporting import plotting
from eps_dagster.reporting.plotting import FONT_SIZE, GREY, SMALL_FONT_SIZE

# In points.
_MIN_WIDTH, _LEFT, _RIGHT, _GAP, _BELOW, _LINE_HEIGHT = 420.0, 46.0, 10.0, 10.0, 32.0, 9.0


class Multiples:
    """The panels are placed by hand, since a layout engine takes seconds over forty. Only the outer
    ones have tick labels, so all must be given the same limits."""

    def __init__(
        self,
        names: Sequence[str],
        *,
        columns: int,
        size: tuple[float, float],
        labels: tuple[str, str],
        title: str,
        legend: Sequence[Artist],
        captions: Sequence[str | None],
        subtitle_lines: int = 1,
    ) -> None:
        title_pad = 6 + subtitle_lines * _LINE_HEIGHT
        columns = min(columns, len(names))
        rows = -(-len(names) // columns)
        width = max(_LEFT + columns * (size[0] + _GAP) - _GAP + _RIGHT, _MIN_WIDTH)
        pitch_x = (width - _LEFT - _RIGHT + _GAP) / columns
        pitch_y = size[1] + title_pad + _LINE_HEIGHT + _GAP
        body = rows * pitch_y - _GAP + _BELOW
        self.figure: Figure = plotting.page(
            width, body, title=title, legend=legend, captions=captions
        )
        bottom = plotting.take_over_layout(self.figure)
        height = self.figure.get_figheight() * plotting.POINTS_PER_INCH

        self.axes: list[Axes] = []
        for index, name in enumerate(names):
            row, column = divmod(index, columns)
            x, y = _LEFT + column * pitch_x, bottom + _BELOW + (rows - 1 - row) * pitch_y
            box = (x / width, y / height, (pitch_x - _GAP) / width, size[1] / height)
            axes = self.figure.add_axes(box)
            shown = plotting.printable(name, (pitch_x - _GAP) * FONT_SIZE / SMALL_FONT_SIZE)
            axes.set_title(shown, size=SMALL_FONT_SIZE, weight="normal", y=1, pad=title_pad)
            axes.tick_params(labelsize=SMALL_FONT_SIZE, labelleft=column == 0, length=2)
            axes.tick_params(labelbottom=index + columns >= len(names))
            self.axes.append(axes)
        centre = (_LEFT + width - _RIGHT) / 2 / width, (bottom + (_BELOW + body) / 2) / height
        self.figure.text(centre[0], (bottom + 6) / height, labels[0], ha="center")
        self.figure.text(8 / width, centre[1], labels[1], va="center", rotation=90)


def subtitle(axes: Axes, text: str) -> None:
    """Write between a panel and its title."""
    axes.annotate(
        text,
        (0, 1),
        xycoords="axes fraction",
        xytext=(0, 3),
        textcoords="offset points",
        va="bottom",
        size=SMALL_FONT_SIZE - 0.5,
        color=GREY,
    )


def say_empty(axes: Axes, reason: str) -> None:
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, **plotting.EMPTY_NOTE)
