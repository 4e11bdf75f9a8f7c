"""An invariance study's headline, its methods and its variant explorer."""

from eps_dagster.core.step import WHOLE
from eps_dagster.dashboard.kinds import KindPages, Page
from eps_dagster.dashboard.pages.invariance_explorer import explorer
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context
from eps_dagster.kinds.invariance.comparison import contrast_line
from eps_dagster.kinds.invariance.rates import POOLED
from eps_dagster.kinds.invariance.ratings import SHEET
from eps_dagster.kinds.invariance.report import BOUNDARY, cautions, pooled, read_stats, with_wilson
from eps_dagster.kinds.invariance.steps.base import STATS
from eps_dagster.kinds.invariance.steps.comparison import Comparisons


def headline(snapshot: Snapshot) -> Context:
    if not (manifest := snapshot.of(STATS).get(WHOLE)) or not snapshot.store.is_intact(manifest):
        return {}
    stats = read_stats(snapshot.store.shard(manifest))
    snapshot.need("invariance_rounds", "invariance_comparison", "invariance_models")
    comparisons = []
    for other, each in snapshot.of(Comparisons.name).items():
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
    """By asset, less its prefix, the manifests in the order of their partitions."""
    held = snapshot.by_asset.items()
    return {asset.removeprefix("invariance_"): list(own.values()) for asset, own in held}


PAGES = KindPages(
    headline, methods, {"explorer": Page(explorer, {"show", "family", "page"}, is_in_menu=True)}
)
