"""Build the `mapshift` asset."""

from collections.abc import Mapping
from typing import Any

from eps_dagster.extend import Finding, GateSettings, Job, Output, Pins, Services, Shard, schema
from eps_dagster.kinds.patching.device import DeviceAnalysis
from eps_dagster.kinds.patching.mapshift.layout import MIN_NESTED_FOLDS
from eps_dagster.kinds.patching.mapshift.reading import StateReader
from eps_dagster.kinds.patching.mapshift.tables import TABLES


class Mapshift(DeviceAnalysis):
    """Fit a ridge map from the context-end state to the answer state at each layer, held out by
    carrier. Measure its skill, whether it tells a pair's answers apart, and whether it predicts
    where a patch moves them."""

    tables = {**TABLES, "why_none": schema("reason")}
    icons = ("pytorch", "parquet")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return {
            "is_pilot": self.design.is_pilot,
            "cells": list(self.design.cells),  # their order decides what a seed draws
            "confidence": self.options.stats.confidence,
            **self.options.mapshift.model_dump(mode="json", exclude={"enabled"}),
            **({"estimators": "calibrated"} if self.options.analysis.is_calibrated else {}),
        }

    def analyse(self, job: Job, services: Services, device: str) -> Output:
        from eps_dagster.kinds.patching.mapshift.run import BATTERIES, run_layers

        if self.design.is_pilot:
            return _empty("a pilot has too few carriers to fit a map")
        reader = StateReader(job, self.design.draws.anchors)
        is_nested = self.options.analysis.is_calibrated
        fewest, count = (MIN_NESTED_FOLDS, "three") if is_nested else (2, "two")
        if len(set(reader.layout.folds)) < fewest or not reader.layout.cells:
            return _empty(f"a map needs answers at {count} carriers, and to both sides of a pair")
        num_layers = job.rows("bank", "model")[0]["num_layers"]
        settings, confidence = self.options.mapshift, self.options.stats.confidence
        battery = BATTERIES[self.options.estimators](reader.layout, settings, confidence, device)
        return Output(run_layers(reader, num_layers, battery, services.progress))


def penalty_is_free(shard: Shard, job: Job, limits: GateSettings) -> Finding:
    """Cross-validation chose each map's penalty, and not the cap on its degrees of freedom."""
    folds = shard.rows("folds")
    capped = [fold for fold in folds if fold["is_capped"]]
    message = f"{len(capped)} of {len(folds)} maps would have all but interpolated their rows"
    advice = ". Raise draws.anchors, so that the fit can tell noise from signal." if capped else ""
    return Finding(not capped, message + advice, capped, is_advisory=True)


def _empty(reason: str) -> Output:
    return Output({"why_none": [{"reason": reason}]}, empty_reason=reason)
