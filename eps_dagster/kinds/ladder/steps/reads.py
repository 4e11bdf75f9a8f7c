"""Build the `ladder_reads` asset, which compares the measures with each other."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from eps_dagster.extend import Job, Output, Pins, Row, Services, grouped
from eps_dagster.kinds.ladder.design import LadderStep
from eps_dagster.kinds.ladder.tables import SQL
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.kinds.patching.samples import mean
from eps_dagster.stats import rank_correlation

MEASURES = ("f_target", "f_act", "margin_shift")
HOLISTIC = "(holistic)"


class LadderReads(LadderStep):
    """F_target is compared with the netted F, F_act and the margin, and each persona's score is
    split by its separate marks. None of these changes a verdict."""

    tables = SQL.schemas("ladder_reads")
    icons = ("scipy", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {"coherence_above": self.options.measures.coherence_above}

    def build(self, job: Job, services: Services) -> Output:
        margins = job.rows("margin", "margins") if self.options.margin.enabled else []
        shifts = {(row["pair_id"], row["slot"], row["arm"]): row["shift"] for row in margins}
        cells = [
            row | {"margin_shift": shifts.get((row["pair_id"], row["slot"], row["arm"]))}
            for row in job.rows("ladder_cells", "ladder_cells")
        ]
        tables = {"bridge": list(_bridge(cells)), "agreement": list(_agreement(cells))}
        if "conjunct_scores" in self.earlier:
            tables["conjuncts"] = list(self._conjuncts(job, cells))
        return Output({"measures": cells, **tables})

    def _conjuncts(self, job: Job, cells: Sequence[Row]) -> Iterator[Row]:
        """Average coherent answers within a carrier and then over carriers, like the holistic."""
        above = self.options.measures.coherence_above
        coherent = {
            row["rollout_id"]
            for row in job.rows("judge_scores", "scores")
            if row["rubric_kind"] == "coherence" and (row["score"] or 0) > above
        }
        steered = grouped((row for row in cells if row["arm"] == STEERED), "direction", "slot")
        for key, shard in job.shards("conjunct_scores", "scores").items():
            cell, slot = self.design.blocks[key].cell, self.design.blocks[key].slot.name
            whole = (row["target_patched"] for row in steered.get((cell.name, slot), ()))
            means = {HOLISTIC: [100 * score for score in whole if score is not None]}
            scored = [
                row
                for row in shard.rows("scores")
                if row["score"] is not None and row["rollout_id"] in coherent
            ]
            for conjunct in job.shards("bank", "conjuncts")[cell.key].rows("conjuncts"):
                own = (row for row in scored if row["rubric_id"] == conjunct["rubric_id"])
                by_pair = grouped(own, "pair_id").values()
                means[conjunct["conjunct"]] = [fmean(r["score"] for r in rows) for rows in by_pair]
            for name, values in means.items():
                place = {"direction": cell.name, "slot": slot, "conjunct": name}
                yield place | {"n_carriers": len(values), "mean_score": mean(values)}


def _bridge(cells: Sequence[Row]) -> Iterator[Row]:
    for (direction, slot, arm), rows in grouped(cells, "direction", "slot", "arm").items():
        both = _having(rows, "f_target", "f_netted")
        means = {f"{name}_mean": mean([r[name] for r in both]) for name in ("f_target", "f_netted")}
        yield {"direction": direction, "slot": slot, "arm": arm, "n_carriers": len(both)} | means


def _agreement(cells: Sequence[Row]) -> Iterator[Row]:
    for first, second in combinations(MEASURES, 2):
        both = _having(cells, first, second)
        n, rho, _ = rank_correlation([r[first] for r in both], [r[second] for r in both])
        yield {"first_measure": first, "second_measure": second, "n": n, "rho": rho}


def _having(rows: Sequence[Row], *columns: str) -> list[Row]:
    return [row for row in rows if all(row[column] is not None for column in columns)]
