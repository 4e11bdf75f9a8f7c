"""Compute the tables of the decay analysis, for each model among the scored quartiles."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.ladder.decay import contrast
from eps_dagster.kinds.ladder.decay.contrast import COHERENT, ESTIMANDS, PRIMARY, Label, Unit
from eps_dagster.kinds.ladder.decay.fragments import DECAY_ARMS, SEGMENTS
from eps_dagster.kinds.ladder.settings import DecaySettings
from eps_dagster.kinds.patching.arms import STEERED
from eps_dagster.stats import Estimators, rank_correlation

RULES_REASON = "the rules judge sees where a pattern occurs, and not how strong a persona is"


@dataclass(frozen=True)
class Decay:
    segments: Sequence[Row]  # of `decay_segments`
    primary: Collection[str]
    settings: DecaySettings
    coherence_above: float
    estimators: Estimators
    by_rules: Collection[str] = ()  # the models whose quartiles the rules judge scored

    def tables(self, models: Sequence[str], lengths: Sequence[Row]) -> dict[str, list[Row]]:
        """`lengths` counts the answers before the length gate, if those are known."""
        tables: dict[str, list[Row]] = defaultdict(list)
        for model in models:
            own = [row for row in self.segments if row["model"] == model]
            for name, row in self._of_model(model, own, lengths):
                tables[name].append({"model": model} | row)
        if len(models) > 1:
            shared = self.on_shared_rungs()
            tables["sensitivity"] += (row | {"reading": "shared_rungs"} for row in shared)
        return tables

    def on_shared_rungs(self) -> Iterator[Row]:
        """Yield each model's primary contrast, on the primary rungs that all of them have."""
        by_model = grouped(self.segments, "model")
        rungs = ({row["rung"] for row in own if row["arm"] == STEERED} for own in by_model.values())
        shared = set(self.primary).intersection(*rungs)
        for (model,), own in by_model.items():
            for row in self._primary_contrasts(
                model, [row for row in own if row["rung"] in shared]
            ):
                yield {"model": model} | row

    def _of_model(
        self, model: str, segments: Sequence[Row], lengths: Sequence[Row]
    ) -> Iterator[tuple[str, Row]]:
        headline: list[Row] = []
        intervals = self.settings.intervals(self.estimators)
        for estimand in ESTIMANDS:
            units, place = self._units(segments, estimand), {"estimand": estimand}
            for unit in units:
                yield "carriers", place | unit.place | unit.contrasts
                yield from (("means", place | unit.place | means) for means in unit.means)
            for scope, own in contrast.scopes(units, self.primary).items():
                scoped = place | {"scope": scope}
                headline.append(scoped | self._contrast(model, own))
                yield from (("curves", scoped | r) for r in contrast.curve_rows(own, intervals))
        labels = (row["label"] for row in headline if row["scope"] == PRIMARY)
        verdict = contrast.model_verdict(labels, self.estimators)
        unlabelled = dict.fromkeys(("label", "not_tested_reason"))
        for row in sorted(headline, key=lambda row: row["scope"] != PRIMARY):
            is_primary = row["scope"] == PRIMARY
            yield "units", row | ({"model_verdict": verdict} if is_primary else unlabelled)
        uncapped = [row for row in segments if not row["cap_hit"]]
        readings = {
            "three_answers": self._primary_contrasts(model, segments, min_answers=3),
            "without_cap_hits": self._primary_contrasts(model, uncapped),
        }
        for reading, rows in readings.items():
            yield from (("sensitivity", row | {"reading": reading}) for row in rows)
        yield from (("retention", self._retention(arm, segments, lengths)) for arm in DECAY_ARMS)

    def _units(self, segments: Sequence[Row], estimand: str, min_answers: int = 1) -> list[Unit]:
        if estimand == COHERENT:
            segments = [row for row in segments if contrast.is_coherent(row, self.coherence_above)]
        return contrast.supported_units(segments, self.settings, min_answers)

    def _contrast(self, model: str, units: Sequence[Unit]) -> Row:
        needed = self.settings.min_carriers
        row = contrast.contrast_row(units, self.settings.intervals(self.estimators), needed)
        reason = f"under {needed} carriers count" if row["label"] == Label.UNTESTABLE else None
        if self.estimators == "calibrated" and model in self.by_rules:
            row["label"], reason = Label.UNTESTABLE, RULES_REASON
        return row | {"not_tested_reason": reason}

    def _primary_contrasts(
        self, model: str, segments: Sequence[Row], min_answers: int = 1
    ) -> Iterator[Row]:
        for estimand in ESTIMANDS:
            scopes = contrast.scopes(self._units(segments, estimand, min_answers), self.primary)
            yield {"estimand": estimand} | self._contrast(model, scopes[PRIMARY])

    def _retention(self, arm: str, segments: Sequence[Row], lengths: Sequence[Row]) -> Row:
        own = [row for row in segments if row["arm"] == arm]
        answers = list(grouped(own, "rung", "rollout_id").values())
        complete = [
            (fmean(scores), rows[0]["whole_score"])
            for rows in answers
            for scores in [[row["score"] for row in rows if row["score"] is not None]]
            if len(scores) == len(SEGMENTS) and rows[0]["whole_score"] is not None
        ]
        agreement = rank_correlation([mean for mean, _ in complete], [w for _, w in complete])
        drawn = sum(row["n_answers"] for row in lengths if row["arm"] == arm)
        return {
            "arm": arm,
            "n_answers": drawn if lengths else None,
            "n_long_enough": len(answers),
            "n_coherent": sum(contrast.is_coherent(r[0], self.coherence_above) for r in answers),
            "n_fragments_unscored": sum(row["score"] is None for row in own),
            "n_correlated": agreement.n,
            "whole_rho": agreement.rho,
        }
