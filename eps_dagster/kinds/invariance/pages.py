"""An invariance study's pages show its rates of reversal, its methods and every variant."""

from itertools import groupby
from typing import NamedTuple

from eps_dagster.dashboard.visit import Option, Visit
from eps_dagster.extend import (
    WHOLE,
    Context,
    KindPages,
    Page,
    Row,
    Section,
    Snapshot,
    grouped,
    read_stats,
)
from eps_dagster.kinds.invariance.comparison import contrast_line
from eps_dagster.kinds.invariance.rates import POOLED
from eps_dagster.kinds.invariance.ratings import SHEET
from eps_dagster.kinds.invariance.report import BOUNDARY, cautions, pooled, with_wilson
from eps_dagster.kinds.invariance.variants.edits import character_name, is_invisible

PAGE_VARIANTS = 50
SHOWN = {
    "reversals": Option("held-out reversals", "is_reversal and round is null"),
    "finalists": Option("finalists", "n_screen is not null and round is null"),
    "held_out": Option("all held-out variants", "round is null"),
    "train_reversals": Option("train reversals", "is_reversal and round is not null"),
    "all": Option("all variants", "true"),  # only in the form, so that a report leaves it out
}
_FILTERS = ("split", "family", "source", "story_id")
_JOINED = """
    invariance_pairs left join invariance_repeats using (study, variant_id)
    left join invariance_equivalence using (study, variant_id, story_id)
"""


def overview(snapshot: Snapshot) -> Context:
    manifest = snapshot.of("invariance_stats").get(WHOLE)
    if not manifest or not snapshot.store.is_intact(manifest):
        return {}
    stats = read_stats(snapshot.store.shard(manifest))
    snapshot.need("invariance_rounds", "invariance_comparison", "invariance_models")
    comparisons = []
    for other, each in snapshot.of("invariance_comparison").items():
        contrasts, models = (
            snapshot.rows(f"select * from invariance_{table} where other_study = ?", other)
            for table in ("comparison", "models")
        )
        text = {"lines": list(map(contrast_line, contrasts)), "empty_reason": each.empty_reason}
        comparisons.append({"other": other, "models": models, **text, **each.details})
    return stats | {
        "boundary": BOUNDARY,
        "sheet": SHEET,
        "cautions": list(cautions(stats)),
        "with_wilson": with_wilson,
        "overall": pooled(stats)[0],
        "families": pooled(stats, "family"),
        "sources": pooled(stats, "source"),
        "frames": [row for row in stats["frames"] if row["scope"] == POOLED],
        "rounds": snapshot.rows(
            "select round, sum(n_pairs)::int as n_pairs, sum(n_reversals)::int as n_reversals "
            "from invariance_rounds group by round order by round"
        ),
        "comparisons": comparisons,
    }


def methods(snapshot: Snapshot) -> Context:
    """Return each asset's manifests in the order of their partitions, by its name's last part."""
    stored = snapshot.by_asset.items()
    return {asset.removeprefix("invariance_"): list(own.values()) for asset, own in stored}


class Piece(NamedTuple):
    text: str
    name: str | None = None  # of a character that cannot be seen, or not told from another


def explorer(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need(*(f"invariance_{name}" for name in ("pairs", "repeats", "equivalence", "checks")))
    show = visit.choice("show", SHOWN, "reversals")
    searched = "concat_ws(' ', original, change, variant_id)"
    condition, values = visit.condition(*_FILTERS, searched=searched)
    matching = f"from {_JOINED} where {SHOWN[show].sql} and {condition}"
    order = "is_reversal desc, shift, variant_id, split"
    pairs, paging = visit.page_of(matching, values, order=order, size=PAGE_VARIANTS)
    query = "select * from invariance_checks where list_contains(?::text[], variant_id)"
    checks = grouped(snapshot.rows(query, [pair["variant_id"] for pair in pairs]), "variant_id")
    return {
        "boundary": BOUNDARY,
        "show": show,
        "shown": SHOWN,
        "options": {name: snapshot.distinct(name, "invariance_pairs") for name in _FILTERS[:3]},
        "cards": [p | _spans(p) | {"checks": checks.get((p["variant_id"],), [])} for p in pairs],
        "paging": paging,
    }


def _spans(pair: Row) -> Row:
    story, start = pair["original"], pair["span_start"]
    is_disguised = pair["source"] == "homoglyph"
    return {
        "before": pieces(story[:start]),
        "old": pieces(pair["removed"]),
        "new": pieces(pair["inserted"], names_look_alikes=is_disguised),
        "after": pieces(story[start + len(pair["removed"]) :]),
        "escaped": pair["text"].encode("unicode_escape").decode(),
    }


def pieces(text: str, *, names_look_alikes: bool = False) -> list[Piece]:
    """An invisible character gives way to its name, and a look-alike is followed by its own."""

    def is_named(character: str) -> bool:
        return is_invisible(character) or (names_look_alikes and not character.isascii())

    found: list[Piece] = []
    for needs_names, run in groupby(text, is_named):
        if needs_names:
            found += [Piece("" if is_invisible(c) else c, character_name(c)) for c in run]
        else:
            found.append(Piece("".join(run)))
    return found


PAGES = KindPages(
    overview=Section(overview, "invariance/overview.html"),
    methods=Section(methods, "invariance/methods.html"),
    pages={
        "explorer": Page(
            explorer,
            "invariance/explorer.html",
            in_menu=True,
            report_parameters={"show", "family", "page"},
        )
    },
)
