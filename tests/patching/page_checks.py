"""Read back what a figure shows from its artists."""

from itertools import combinations

from eps_dagster.reporting.plotting import freeze_layout, house_style


def texts(figure):
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        found += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
        bottom, top = sorted(axes.get_ylim())
        found += [t for t in axes.get_yticklabels() if bottom <= t.get_position()[1] <= top]
        left, right = axes.get_xlim()
        found += [t for t in axes.get_xticklabels() if left <= t.get_position()[0] <= right]
    return [text for text in found if text.get_text()]


def marked_points(figure):
    lines = [line for axes in figure.axes for line in axes.lines if line.get_marker() != "None"]
    return [tuple(point) for line in lines for point in line.get_xydata()]


def layout_faults(figure):
    """Return the texts that leave the page, and the pairs that overlap."""
    with house_style():
        freeze_layout(figure)
        figure.draw_without_rendering()
        boxes = [(text.get_text(), text.get_window_extent()) for text in texts(figure)]
    clipped = [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    return clipped + [(a, b) for (a, x), (b, y) in combinations(boxes, 2) if x.overlaps(y)]
