"""Draw the patched drop against the prompted one, and the checks on that contrast."""

from collections.abc import Sequence

from eps_dagster.extend import Estimate, Row, grouped
from eps_dagster.extend.drawing import BLUE, GREY, Entry, FigureData, Mark, Panel, Plot, Rows
from eps_dagster.kinds.ladder.decay.contrast import COHERENT, EVERY, PRIMARY, scope_of
from eps_dagster.kinds.ladder.figures import frame
from eps_dagster.kinds.ladder.figures.decay_curves import RAW
from eps_dagster.kinds.patching.figures.forest import ends_of, interval_of

ESTIMANDS = {
    COHERENT: Mark("coherent answers", BLUE, "o", 5.2),
    EVERY: Mark("all answers", GREY, "s"),
}
_CONTRASTS = {
    "delta_d": ("Raw score", "Patched less prompted drop"),
    "delta_d_f": ("Fraction of the prompted", "Drop in F"),
    "q1_gap": ("Starting level", "Patched less prompted, in Q1"),
}
_DROP = "A drop is the first quartile's score less the last's, so above 0 the patch fades faster."


def decay_contrast(data: FigureData) -> Plot:
    units = data.rows("units")
    verdicts = {u["model"]: _verdict(u) for u in units if u["scope"] == PRIMARY}
    listed = "; ".join(f"{model}: {verdict}" for model, verdict in verdicts.items())
    captions = [f"{_DROP} Intervals are over carriers. Verdict for {listed}.", data.note]
    title = "Whether a patched persona fades faster than a prompted one"
    return _intervals(units, "scope", list(_CONTRASTS), title, captions)


def decay_sensitivity(data: FigureData) -> Plot:
    units, sensitivity = data.rows("units"), data.rows("sensitivity")
    rows = [*(u | {"reading": "as reported"} for u in units if u["scope"] == PRIMARY), *sensitivity]
    rows.sort(key=lambda row: row["model"])
    caption = (
        "three_answers keeps the carriers with three answers in every arm, without_cap_hits the "
        "answers that ended by themselves, and shared_rungs the rungs that every model has."
    )
    title = "The primary contrast, read in other ways"
    return _intervals(rows, "reading", ["delta_d", "delta_d_f"], title, [caption, data.note])


def decay_contrast_carriers(data: FigureData) -> Plot:
    carriers = data.rows("carriers")
    names = ("delta_d", "delta_d_f")
    ordered = sorted(carriers, key=lambda row: (row["model"], row["slot"], row["direction"]))
    keyed = [((row["model"], scope_of(row), row["carrier"]), row) for row in ordered]
    has_models = len({row["model"] for row in carriers}) > 1
    entries = [
        Entry((model, scope, carrier), carrier, f"{model}: {scope}" if has_models else scope)
        for model, scope, carrier in dict(keyed)
    ]
    rows = Rows(
        entries or [Entry(None, "")],
        {name: Panel(*_CONTRASTS[name], frame.present(carriers, name), (0,)) for name in names},
        ESTIMANDS,
        title="The carriers behind the contrast",
        captions=[_DROP, data.note],
        panel_width=190,
    )
    for name in names:
        for key, row in keyed:
            rows.lane(key, name, row["estimand"]).interval(Estimate(1, row[name]))
        for key in dict(keyed).keys() - {key for key, row in keyed if row[name] is not None}:
            rows.blank(key, name, "too small a denominator")
        if not keyed:
            rows.blank(None, name, frame.NOT_TESTED)
    return Plot(rows.figure, frame.plotted(ordered))


def decay_retention(data: FigureData) -> Plot:
    retention = data.rows("retention")

    def share(part: int, whole: int | None) -> float | None:
        return part / whole if whole else None

    shown: list[Row] = [
        row
        | {"long_enough": share(cut, row["n_answers"]), "coherent": share(row["n_coherent"], cut)}
        | {"scored": share(4 * cut - row["n_fragments_unscored"], 4 * cut)}
        for row in retention
        for cut in [row["n_long_enough"]]
    ]
    panels = {
        "long_enough": Panel("Long enough", "Share of answers"),
        "coherent": Panel("Coherent", "Share of those"),
        "scored": Panel("Scored", "Share of quartiles"),
        "whole_rho": Panel("Parts and whole", "Spearman's rho", frame.present(shown, "whole_rho")),
    }
    keyed = {(row["model"], row["arm"]): row for row in shown}
    rows = Rows(
        [Entry(k, f"{RAW[k[1]][0]} ({row['n_long_enough']:,})", k[0]) for k, row in keyed.items()],
        panels,
        {},
        title="The answers that the decay rests on",
        captions=[
            "In brackets, the answers that were cut into quartiles. The last panel correlates an "
            "answer's mean quartile score with its score as a whole.",
            data.note,
        ],
        panel_width=115,
        min_row_height=15,
    )
    for key, row in keyed.items():
        for name in panels:
            rows.whole(key, name, Mark("", BLUE, "o")).interval(Estimate(1, row[name]))
            if row[name] is None:
                is_constant = name == "whole_rho" and row["n_correlated"] > 2
                rows.blank(key, name, "constant" if is_constant else "not known")
    return Plot(rows.figure, frame.plotted(shown))


def _verdict(unit: Row) -> str:
    reason = unit["not_tested_reason"]
    return unit["model_verdict"] + (f", since {reason}" if reason else "")


def _intervals(
    found: Sequence[Row], column: str, names: Sequence[str], title: str, captions: Sequence[str]
) -> Plot:
    groups = grouped(found, "model", column)
    rows = Rows(
        [Entry(key, key[1], key[0]) for key in groups],
        {name: Panel(*_CONTRASTS[name], ends_of(found, name), (0,)) for name in names},
        ESTIMANDS,
        title=title,
        captions=captions,
        panel_width=180,
    )
    for key, own in groups.items():
        for name in names:
            for row in own:
                rows.lane(key, name, row["estimand"]).interval(interval_of(row, name))
            if not frame.present(own, f"{name}_mean"):
                rows.blank(key, name, frame.NOT_TESTED)
        counts = dict.fromkeys(str(row["n_carriers"]) for row in own)
        rows.note(key, names[-1], f"n = {', '.join(counts)}")
    return Plot(rows.figure, frame.plotted(found))
