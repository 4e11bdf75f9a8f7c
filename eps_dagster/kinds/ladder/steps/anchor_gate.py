"""Build a ladder's `anchor_gate`, and the grid that obeys it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eps_dagster.core.gates import Finding, no_offenders
from eps_dagster.extend import Job, Output, Pins, Row, Services, Shard, grouped
from eps_dagster.inference.scoring_gates import CoherenceGate, answers_coherently
from eps_dagster.kinds.ladder.design import CROSS_TYPE, DONORS, LADDER, LadderStep
from eps_dagster.kinds.ladder.donors import NO_DONOR, donor_rows
from eps_dagster.kinds.ladder.settings import DonorScreenGate, RungSeparationGate
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.patching.bank.rendered import TABLES
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.kinds.patching.steps import generation

_ROUNDING = 1e-9  # a mean that is exactly on a bar may be computed a bit under it


class AnchorGate(LadderStep):
    """The grid waits for this gate. It decides which carriers of which rungs separate their
    anchors, which donors show no persona, and so whose state each pair receives."""

    tables = {**SQL.schemas("anchor_gate"), "donors": TABLES["donors"]}
    pooled = ("donors",)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        limits = self.ladder.gates  # unlike other gates', these decide what is generated
        return {
            **limits.separation.model_dump(exclude={"on_fail"}),
            "max_donor_score": limits.donor_screen.max_score,
            "donor_seed": self.ladder.donor_seed,
            "coherence_above": self.options.measures.coherence_above,
        }

    def build(self, job: Job, services: Services) -> Output:
        design, anchors = self.design, job.rows("ladder_anchors", "ladder_anchors")
        n_carriers = len(design.carriers(design.cells[LADDER]))
        gate = list(gate_rows(anchors, n_carriers, self.ladder.gates.separation))
        screen = list(self._screen(job))
        with_prefix = {c["context_id"] for c in job.rows("bank", "contexts") if c["prefix_length"]}
        donors: list[Row] = []
        for key, direction in design.directions.items():
            own = {row["carrier"]: row for row in gate if row["rung"] == direction.rung}
            clean = {r["context_id"] for r in screen if r["rung"] == direction.rung and r["passed"]}
            donors += donor_rows(design, design.cells[key], own, clean, with_prefix)
        return Output({"gate": gate, "donor_screen": screen, "donors": donors})

    def _screen(self, job: Job) -> Iterator[Row]:
        scores = job.shards("anchor_scores", "scores")[DONORS].rows("scores")
        by_rubric, rubrics = grouped(scores, "rubric_id"), job.shards("bank", "pair_rubrics")
        for install in self.design.installs.values():
            for key in {row["rubric_b"] for row in rubrics[install.key].rows("pair_rubrics")}:
                for (donor,), rows in grouped(by_rubric.get((key,), []), "context_id").items():
                    given = [row["score"] for row in rows if row["score"] is not None]
                    score, limit = mean(given), self.ladder.gates.donor_screen
                    yield {"rung": install.rung, "context_id": donor, "n_scored": len(given)} | {
                        "mean_score": score,
                        "passed": score is not None and score <= limit.max_score + _ROUNDING,
                    }


def gate_rows(anchors: Sequence[Row], n_carriers: int, limits: RungSeparationGate) -> Iterator[Row]:
    """The separations are signed: a persona prompt that lowers the persona's score fails."""

    def passes(row: Row) -> bool:
        bars = {"target_separation": limits.min_target, "netted_separation": limits.min_netted}
        return all(row[k] is not None and row[k] >= bar - _ROUNDING for k, bar in bars.items())

    for rows in grouped(anchors, "rung").values():
        survived = sum(map(passes, rows)) >= limits.min_carrier_share * n_carriers - _ROUNDING
        yield from (row | {"passed": passes(row), "rung_survived": survived} for row in rows)


def ladder_is_coherent(shard: Shard, job: Job, limits: CoherenceGate) -> Finding:
    """The model answers the ladder's contexts coherently when it is not patched."""
    return answers_coherently(job.shards("anchor_scores", "scores")[LADDER], job, limits)


def rungs_separate(shard: Shard, job: Job, limits: RungSeparationGate) -> Finding:
    """On enough carriers, a rung's prompt clearly raises its persona's score. A rung that fails is
    not tested, and the study stops if all do."""
    rows = shard.rows("gate")
    survived = {row["rung"]: row["rung_survived"] for row in rows}
    failed = [rung for rung, has_survived in survived.items() if not has_survived]
    message = f"{len(survived) - len(failed)} of {len(survived)} rungs separate their anchors"
    if failed:
        message += (
            f". Not tested: {', '.join(failed)}. Read the anchors: the model may ignore the "
            "prompt, or the rubric miss the persona."
        )
    weak, has_any = [row for row in rows if not row["passed"]], any(survived.values())
    return Finding(has_any and not failed, message, weak, is_advisory=has_any)


def every_pair_has_a_clean_donor(shard: Shard, job: Job, limits: DonorScreenGate) -> Finding:
    """Each pair that is run has a cross-type donor whose own answers do not show the persona."""
    rows = [row for row in shard.rows("donors") if (row["slot"], row["arm"]) == ("ce", CROSS_TYPE)]
    lacking = [row for row in rows if row["excluded_reason"] == NO_DONOR[CROSS_TYPE]]
    run = len(lacking) + sum(not row["excluded_reason"] for row in rows)
    return no_offenders(lacking, run, "pairs have no cross-type arm: every donor shows the persona")


class Grid(generation.Grid):
    donors_from = "anchor_gate"
