"""Give every study's figures one look, and render them to reproducible bytes.

Build a figure inside `house_style()`, from `page()`, and pass users' names through `printable()`.
All lengths here are in points.
"""

import io
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
import pyarrow as pa
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.textpath import text_to_path
from PIL import Image

# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
VERMILION, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, RULE, WASH = "#1A1A1A", "#666666", "#BBBBBB", "#F4F4F4"
BAND = "#E0E0E0"  # where a null lies

DASHED = (0, (3, 2))

FONT_SIZE, SMALL_FONT_SIZE = 8.0, 7.0
POINTS_PER_INCH = 72

# The style of the text that says why a panel or a row is empty.
EMPTY_NOTE: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "size": SMALL_FONT_SIZE,
    "style": "italic",
    "color": GREY,
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1.5},
}

# Matplotlib ships this font, so a figure does not depend on those installed.
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
_MARGIN, _TITLE_HEIGHT, _LEGEND_ROW_HEIGHT, _CAPTION_LINE_HEIGHT = 8.0, 18.0, 13.0, 10.0
_STYLE: dict[str, Any] = {
    "figure.dpi": 160,
    "font.family": "DejaVu Sans",
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a `$` in a name is a dollar
    "text.hinting": "none",  # so that text is as wide in the PNG as `text_width` and the PDF say
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": FONT_SIZE + 0.5,
    "axes.titleweight": "bold",
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.major.width": 0.6,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.major.width": 0.6,
    "lines.solid_capstyle": "butt",  # an interval ends where its bound is
    "legend.borderaxespad": 0,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.5,
    "legend.fontsize": FONT_SIZE - 0.5,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.4,
    "pdf.fonttype": 42,  # TrueType: selectable text, and accepted by journals
}
_STYLE_LOCK = threading.RLock()


@dataclass(frozen=True)
class Plot:
    """A plot holds a figure and the numbers that it shows."""

    figure: Figure
    data: pa.Table


@contextmanager
def house_style() -> Iterator[None]:
    """Apply our style over Matplotlib's defaults, whatever the user's own, which return on exit."""
    with _STYLE_LOCK, matplotlib.style.context(_STYLE, after_reset=True):
        yield


def page(
    width: float,
    body_height: float,
    *,
    title: str,
    legend: Sequence[Artist],
    captions: Sequence[str | None],
    legend_columns: int = 4,
    right_margin: float = 0.0,
) -> Figure:
    """Return an empty figure whose axes fit between a title and legend above and captions below."""
    paragraphs = [line for caption in captions if caption for line in caption.splitlines()]
    room = 0.98 * (width - 2 * _MARGIN)  # hinting draws a line wider than it is measured
    lines = [line for text in paragraphs for line in _wrap(printable(text), room)]
    num_legend_rows = -(-len(legend) // legend_columns)
    header = _MARGIN + _TITLE_HEIGHT + num_legend_rows * _LEGEND_ROW_HEIGHT
    footer = _MARGIN + len(lines) * _CAPTION_LINE_HEIGHT + _MARGIN / 2
    height = header + body_height + footer

    left = _MARGIN / width
    figure = Figure(
        figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH),
        layout=ConstrainedLayoutEngine(
            rect=(left / 2, footer / height, 1 - left - right_margin / width, body_height / height),
            wspace=0.04,
        ),
    )
    FigureCanvasAgg(figure)
    figure.text(left, 1 - _MARGIN / height, title, va="top", size=FONT_SIZE + 2, weight="bold")
    if legend:
        corner = (left, 1 - (_MARGIN + _TITLE_HEIGHT) / height)
        figure.legend(handles=legend, loc="upper left", bbox_to_anchor=corner, ncols=legend_columns)
    for index, line in enumerate(reversed(lines)):
        baseline = (_MARGIN + index * _CAPTION_LINE_HEIGHT) / height
        figure.text(left, baseline, line, size=SMALL_FONT_SIZE, color=GREY)
    return figure


def freeze_layout(figure: Figure) -> None:
    """Settle where the axes are. Left live, the layout would shift a little with each drawing."""
    if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
        engine.execute(figure)
        figure.set_layout_engine("none")


def take_over_layout(figure: Figure) -> float:
    """Leave the placing of a page's axes to the caller, and give the y at which its body starts."""
    engine = figure.get_layout_engine()
    assert isinstance(engine, ConstrainedLayoutEngine), "the figure must come fresh from page()"
    figure.set_layout_engine("none")
    return engine.get()["rect"][1] * figure.get_figheight() * POINTS_PER_INCH


def render(figure: Figure) -> dict[str, bytes]:
    """Render as "png" and "pdf". The same figure gives the same bytes: neither holds a date."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with house_style():
        freeze_layout(figure)
        figure.set_layout_engine(None)  # even an idle engine makes `savefig` draw twice
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        pixels = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        # A palette cuts the size to a third, which matters for images that are shown inline.
        palette = pixels.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        palette.save(png, format="png", dpi=(figure.dpi, figure.dpi))
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def printable(text: str, max_width: float | None = None) -> str:
    """Write what the font cannot draw as escapes, since empty boxes all look alike.

    Beyond `max_width` the text loses its middle, since related names tend to differ at an end.
    """
    font = get_font(_FONT)
    glyphs = [
        char
        if char.isprintable() and font.get_char_index(ord(char))
        else char.encode("unicode_escape").decode()
        for char in unicodedata.normalize("NFC", text)
    ]
    shown, num_kept = "".join(glyphs), len(glyphs) // 2
    while max_width is not None and num_kept > 0 and text_width(shown) > max_width:
        shown = "".join([*glyphs[:num_kept], "…", *glyphs[-num_kept:]])
        num_kept -= 1 + num_kept // 20
    return shown


def text_width(text: str, size: float = FONT_SIZE) -> float:
    font = FontProperties(fname=_FONT, size=size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _wrap(text: str, width: float) -> Iterator[str]:
    """Break a caption at spaces, and inside a word (a long path, say) only where it must."""
    while (needed := text_width(text, SMALL_FONT_SIZE)) > width:
        end = int(len(text) * width / needed) + 1
        while text_width(text[:end], SMALL_FONT_SIZE) > width:
            end -= 1
        space = text.rfind(" ", 1, end + 1)
        end = space if space > 0 else end
        yield text[:end]
        text = text[end:].lstrip()
    yield text
