"""The stored results of one study, as a comparison reads them."""

from collections.abc import Iterable

from eps_dagster.hashing import digest
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.store import Store

SUMMARY = "stats_json"
Files = dict[str, tuple[str, ...]]  # by asset

EFFECTS: Files = {
    "bank": ("contexts",),
    "f_cells": ("f_cells",),
    "stats": ("units",),
    SUMMARY: ("stats.json",),
}
SCORES: Files = {
    "bank": ("pairs", "pair_rubrics"),
    "anchors": ("rollouts",),
    "grid": ("rollouts",),
    "anchor_scores": ("scores",),
    "judge_scores": ("scores",),
    "stats": ("units",),
}


def finished_results(
    store: Store, study: str, files: Files, summary: str = SUMMARY
) -> list[Manifest]:
    """Nothing, until the study has been run to its end."""
    if not store.all_current(study, summary):
        return []
    return [manifest for asset in files for manifest in store.all_current(study, asset)]


def judges_of(manifests: Iterable[Manifest]) -> set[str]:
    """Their instruments, so that one model under other settings is another judge."""
    scored = (manifest for manifest in manifests if manifest.asset == "anchor_scores")
    return {digest(judge) for m in scored for judge in m.recipe.settings["judge"]}
