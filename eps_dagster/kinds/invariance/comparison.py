"""Compare two invariance studies side by side, and paired on their shared stories and variants."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from eps_dagster.core.summary import STATS_FILE, read_stats
from eps_dagster.core.tables import interval_columns
from eps_dagster.extend import WHOLE, Job, Report, Row, number
from eps_dagster.kinds.invariance.near_duplicates import Groups, near_duplicate_groups
from eps_dagster.kinds.invariance.rates import POOLED
from eps_dagster.kinds.invariance.report import cautions, pooled, with_wilson
from eps_dagster.kinds.invariance.settings import TRAIN
from eps_dagster.settings import IntervalSettings
from eps_dagster.stats import SHARE, mean_interval, sign_flip_p

EFFECTS: dict[str, tuple[str, ...]] = {
    "invariance_stories": ("stories",),
    "invariance_held_out": ("pairs",),
    "invariance_stats": (STATS_FILE,),
}
BASES = {
    "shared stories": "each study with its own variants",
    "shared variants": "of the stories whose original both models got right",
}


@dataclass(frozen=True)
class Comparison:
    models: list[Row]
    contrasts: list[Row]
    warnings: list[str]


class _Side:
    def __init__(self, job: Job) -> None:
        self.stats = read_stats(job.shards("invariance_stats", STATS_FILE)[WHOLE])
        stories = job.rows("invariance_stories", "stories")
        self.held_out = [row for row in stories if row["split"] != TRAIN]
        self.stories = {(row["story_id"], row["label"]) for row in self.held_out}
        self.pairs = {p["variant_id"]: p for p in job.rows("invariance_held_out", "pairs")}

    def affected(self, variants: Collection[str]) -> set[str]:
        return {self.pairs[v]["story_id"] for v in variants if self.pairs[v]["is_reversal"]}

    def can_reverse(self) -> set[str]:
        return {v for v, p in self.pairs.items() if p["is_valid"] and p["original_margin"] > 0}

    def row(self) -> Row:
        stats = self.stats
        native = next(r for r in stats["frames"] if r["scope"] == POOLED and r["is_native"])
        strong = next(rung for rung in stats["evidence"] if rung["name"] == "repeated strong")
        held_out = (row for row in stats["summary"] if row["is_held_out"])
        return pooled(stats)[0] | {
            "model": stats["model"],
            "agreement": native["agreement"],
            "n_finalists": strong["total"],
            "n_strong": strong["n"],
            "is_constant_answerer": any(row["is_constant_answerer"] for row in held_out),
            "policy_hash": stats["policy_hash"],
        }


def compare(own: Job, other: Job, settings: IntervalSettings) -> Comparison:
    a, b = _Side(own), _Side(other)
    stories = {story for story, _ in a.stories & b.stories}
    variants = {v for v in a.can_reverse() & b.can_reverse() if a.pairs[v]["story_id"] in stories}
    edited = {a.pairs[variant]["story_id"] for variant in variants}
    groups = near_duplicate_groups(a.held_out)
    contrasts = (
        story_contrast(sorted(stories), a.affected(a.pairs), b.affected(b.pairs), groups, settings),
        story_contrast(
            sorted(edited), a.affected(variants), b.affected(variants), groups, settings
        ),
    )
    return Comparison(
        [{"side": "own"} | a.row(), {"side": "other"} | b.row()],
        [{"basis": basis} | row for basis, row in zip(BASES, contrasts, strict=True)],
        list(_warnings(a, b)),
    )


def story_contrast(
    stories: Sequence[str], a: set[str], b: set[str], groups: Groups, settings: IntervalSettings
) -> Row:
    """Without near duplicates, the p is that of McNemar's exact test."""
    differences = [float((story in a) - (story in b)) for story in stories]
    only_a, only_b = differences.count(1), differences.count(-1)
    clusters, scale = [groups[story] for story in stories], SHARE.of_difference
    found = mean_interval(differences, clusters, scale=scale, confidence=settings.confidence)
    tail = min(sign_flip_p([side * each for each in differences], clusters) for side in (1, -1))
    return {
        "n_stories": len(stories),
        "n_both": len(a & b & set(stories)),
        "n_only_own": only_a,
        "n_only_other": only_b,
        **interval_columns("difference", found),
        "p": min(2 * tail, 1.0) if only_a + only_b else None,
    }


def _warnings(a: _Side, b: _Side) -> Iterator[str]:
    if a.stories != b.stories:
        yield "The held-out stories or their labels differ, so the two rates are not comparable."
    elif a.pairs.keys() != b.pairs.keys():
        yield (
            "The studies tested different variants, so their rates are no controlled contrast. "
            + (
                "They share a policy, but not their `variants` or their WordNet."
                if a.stats["policy_hash"] == b.stats["policy_hash"]
                else "For one, give the second study the first one's policy.json as its `policy`."
            )
        )
    if a.stats["settings"]["prompt"] != b.stats["settings"]["prompt"]:
        yield "The prompts differ."
    for side in (a, b):
        yield from (f"{side.stats['model']}: {caution}" for caution in cautions(side.stats))


def contrast_line(row: Row) -> str:
    opening = f"{row['basis'].capitalize()}, {BASES[row['basis']]}"
    if not row["n_stories"]:
        return f"{opening}: none."
    mean, low, high = (number(row[f"difference_{end}"], "+z.1%") for end in ("mean", "lo", "hi"))
    spread = "" if row["difference_lo"] is None else f" [{low}, {high}]"
    test = "" if row["p"] is None else f", McNemar p {row['p']:.2g}"
    return (
        f"{opening}: of {row['n_stories']:,} stories, {row['n_both']:,} are affected in both, "
        f"{row['n_only_own']:,} only in A and {row['n_only_other']:,} only in B. A less B is "
        f"{mean}{spread}{test}."
    )


def compare_report(a: Job, b: Job, stats: Row) -> tuple[Report, Sequence[str]]:
    found = compare(a, b, IntervalSettings.model_validate(stats))
    header = ("", "model", "agreement", "valid pairs", "affected", "rate [Wilson]", "strong")
    rows = [
        [
            *(letter, row["model"], f"{row['agreement']:.1%}", f"{row['n_pairs']:,}"),
            *(f"{row['n_affected']}/{row['n_stories']}", with_wilson(row)),
            f"{row['n_strong']}/{row['n_finalists']}" if row["n_finalists"] else "-",
        ]
        for letter, row in zip("AB", found.models, strict=True)
    ]
    return Report(header, rows, list(map(contrast_line, found.contrasts))), found.warnings
