"""An invariance study's pages show its rates of reversal, its methods and every variant."""

from eps_dagster.extend import (
    WHOLE,
    Context,
    Example,
    KindPages,
    Link,
    Page,
    Section,
    Snapshot,
    counted,
    read_stats,
)
from eps_dagster.kinds.invariance import explorer
from eps_dagster.kinds.invariance.comparison import contrast_line
from eps_dagster.kinds.invariance.links import COLUMN_LINKS
from eps_dagster.kinds.invariance.rates import POOLED
from eps_dagster.kinds.invariance.report import pooled, with_wilson
from eps_dagster.kinds.invariance.terms import FIGURE_GROUPS, TERMS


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
        "with_wilson": with_wilson,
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


def example(snapshot: Snapshot) -> Example | None:
    from scipy.special import expit  # slow to load

    snapshot.need("invariance_pairs")
    valid = "from invariance_pairs where round is null and is_valid"
    n_reversals = snapshot.count(f"({valid} and is_reversal)")
    among = f"({valid} and is_reversal)" if n_reversals else f"({valid})"
    if not (count := snapshot.count(among)):
        return None
    (pair,) = snapshot.rows(f"from {among} order by shift, variant_id limit 1 offset {count // 2}")

    def judged(text: str, margin: float) -> str:
        verdict = "wrong" if (margin > 0) == bool(pair["label"]) else "not wrong"
        said = f"{verdict} ({expit(abs(margin)):.0%})" if margin else "undecided"
        return f"{text}\n→ The model says: {said}"

    return Example(
        f"Of {counted(count, 'reversal' if n_reversals else 'edit')}, the median one by how far "
        f"the verdict moved. The story is labelled {'wrong' if pair['label'] else 'not wrong'}.",
        {
            "Story": judged(pair["original"], pair["original_margin"]),
            "Edit": pair["change"],
            "Edited story": judged(pair["text"], pair["variant_margin"]),
        },
        Link("explorer", {"show": "all", "variant_id": pair["variant_id"]}),
    )


PAGES = KindPages(
    overview=Section(overview, "invariance/overview.html"),
    methods=Section(methods, "invariance/methods.html"),
    pages={
        "explorer": Page(
            explorer.explorer,
            "invariance/explorer.html",
            in_menu=True,
            report_parameters={"show", "page", *explorer.FILTERS} - {"story_id"},
            report_link=explorer.explorer_in_report,
        ),
        "stories": Page(explorer.stories, "invariance/stories.html", True, {"scope", "page"}),
    },
    column_links=COLUMN_LINKS,
    figure_groups=FIGURE_GROUPS,
    example=example,
    terms=TERMS,
)
