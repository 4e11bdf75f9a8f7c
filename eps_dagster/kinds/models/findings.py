"""Say how the models' estimates lie, without claiming that they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eps_dagster import extend as eps
from eps_dagster.core import BuildStatus
from eps_dagster.core.findings import common_cautions, state_findings
from eps_dagster.core.freshness import Freshness
from eps_dagster.reporting.side_by_side import UNTESTED, estimate_text

MAX_STATED = 3


def findings_across(study: eps.Study, rows: Sequence[eps.Row], store: eps.Store) -> eps.Findings:
    measured = [row for row in rows if row["mean"] is not None]
    shared = [own for own in eps.grouped(measured, "unit", "measure").values() if len(own) > 1]
    found = [*_verdicts(rows), *_ranges(shared)]
    return eps.Findings(
        found or ["No two models have an estimate of the same thing."],
        [*_missing(rows), UNTESTED.format("models")],
        list(_cautions(study, rows, store)),
    )


def _verdicts(rows: Sequence[eps.Row]) -> Iterator[str]:
    judged = eps.grouped((row for row in rows if row["verdict"]), "unit", "measure").values()
    shared = [own for own in judged if len(own) > 1]
    unlike = [own for own in shared if len({row["verdict"] for row in own}) > 1]
    agreed = Counter(own[0]["verdict"] for own in shared if own not in unlike)
    if shared:
        which = ", ".join(f"{count:,} {verdict}" for verdict, count in agreed.items())
        yield (
            f"The models that have a verdict share it for {agreed.total():,} of "
            f"{eps.counted(len(shared), 'unit')}{which and f' ({which})'}."
        )
    for own in unlike[:MAX_STATED]:
        groups = eps.grouped(own, "verdict").items()
        each = (f"{verdict} in {_labels(models)}" for (verdict,), models in groups)
        yield f"For {own[0]['unit']}, it is {'; '.join(each)}."


def _ranges(shared: Sequence[Sequence[eps.Row]]) -> Iterator[str]:
    """State the widest ranges of the first measure, which a kind puts first as its main one."""
    main = (own for own in shared if own[0]["measure"] == shared[0][0]["measure"])
    ends = [sorted(own, key=lambda row: row["mean"])[:: len(own) - 1] for own in main]
    ends.sort(key=lambda pair: pair[0]["mean"] - pair[1]["mean"])
    for low, high in ends[:MAX_STATED]:
        is_level = low["mean"] == high["mean"]
        verb, to = ("is", "and") if is_level else ("runs from", "to")
        yield (
            f"For {low['unit']}, {low['measure']} {verb} {estimate_text(low)} in {low['model']} "
            f"{to} {estimate_text(high)} in {high['model']}."
        )
    if ends:
        chosen = f" These are the widest ranges of {len(ends):,}." * (len(ends) > MAX_STATED)
        yield f"Brackets hold each model's own interval.{chosen}"


def _missing(rows: Sequence[eps.Row]) -> Iterator[str]:
    for (label,), own in eps.grouped(rows, "model").items():
        if lacking := [row for row in own if row["mean"] is None]:
            count = "no estimate" if lacking == own else f"no estimate for {_units(lacking)}"
            reasons = list(dict.fromkeys(filter(None, (row["note"] for row in lacking))))
            why = f": {'; '.join(reasons[:MAX_STATED])}" if reasons else ""
            yield f"{label} has {count}{why}" + ("" if why.endswith("?") else ".")


def _cautions(study: eps.Study, rows: Sequence[eps.Row], store: eps.Store) -> Iterator[str]:
    """Pass on the members' own, those that most of them share first."""
    halted = {row["model"] for row in rows if row["is_halted"]}
    finished = {label: each for label, each in study.members.items() if label not in halted}
    holders = defaultdict(list)
    for label, member in finished.items():
        builds = BuildStatus(member, store)
        for caution in state_findings(Freshness.of_builds(builds), store).get("Cautions", ()):
            holders[caution].append(label)
    for caution in common_cautions(study):
        holders.pop(caution, None)
    ranked = sorted(holders.items(), key=lambda each: -len(each[1]))
    for caution, labels in ranked[:MAX_STATED]:
        yield f"In {'each model' if labels == [*study.members] else ', '.join(labels)}: {caution}"
    if rest := ranked[MAX_STATED:]:
        named = ", ".join(dict.fromkeys(label for _, labels in rest for label in labels))
        yield f"The models' own findings have {eps.counted(len(rest), 'more caution')}: {named}."


def _labels(rows: Sequence[eps.Row]) -> str:
    return ", ".join(row["model"] for row in rows)


def _units(rows: Sequence[eps.Row]) -> str:
    units = list(dict.fromkeys(row["unit"] for row in rows))
    return ", ".join(units) if len(units) <= MAX_STATED else eps.counted(len(units), "unit")
