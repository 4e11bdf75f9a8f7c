"""An invariance study's pages show its rates of reversal, its methods and every variant."""

from eps_dagster.extend import WHOLE, Context, KindPages, Page, Section, Snapshot, read_stats
from eps_dagster.kinds.invariance.comparison import contrast_line
from eps_dagster.kinds.invariance.pages import explorer
from eps_dagster.kinds.invariance.rates import POOLED
from eps_dagster.kinds.invariance.ratings import SHEET
from eps_dagster.kinds.invariance.report import BOUNDARY, cautions, pooled, with_wilson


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
        said = {"lines": list(map(contrast_line, contrasts)), "empty_reason": each.empty_reason}
        comparisons.append({"other": other, "models": models, **said, **each.details})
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


PAGES = KindPages(
    overview=Section(overview, "invariance/overview.html"),
    methods=Section(methods, "invariance/methods.html"),
    pages={
        "explorer": Page(
            explorer.explorer,
            "invariance/explorer.html",
            in_menu=True,
            report_parameters={"show", "family", "page"},
        )
    },
)
