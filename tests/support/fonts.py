"""Make the PDFs of tests cheaper. `eps ui` and the installed copies write them as they are."""

import io
from functools import cache

from fontTools.ttLib import TTFont
from matplotlib.backends import _backend_pdf_ps as pdf_fonts
from matplotlib.font_manager import get_font

FIRST_GLYPHS = frozenset(range(256))  # they hold ASCII and Latin-1
COMMON = (0x2212, 0x2265, *range(0xFB00, 0xFB05))  # minus, at least, and the ligatures
plain_subset = pdf_fonts.get_glyphs_subset


def share_font_subsets(patch=setattr):
    """Subsetting fonts is a third of a figure's time, so PDFs share a few wider subsets."""
    patch(pdf_fonts, "get_glyphs_subset", _shared_subset)


def _shared_subset(font, glyphs):
    common = map(get_font(font).get_char_index, COMMON)
    data, places = _subset(font, FIRST_GLYPHS.union(common, glyphs))
    subset = TTFont(io.BytesIO(data), recalcTimestamp=False)
    return pdf_fonts.SubsetResults(subset, places)._as_cm()


@cache
def _subset(font, glyphs):
    with plain_subset(font, glyphs) as subset:
        return pdf_fonts.font_as_file(subset.font).getvalue(), subset.glyph_index_map
