"""The two-alternative forced choice asks whether a prediction is nearer to its own context's answer
state than to that of the pair's other context."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from eps_dagster.extend import SHARE, Row, mean_interval
from eps_dagster.kinds.patching.mapshift.layout import (
    ALL_CELLS,
    NO_PARTNER,
    SHARED_TRAINING,
    CellPairs,
    Floats,
    numbered,
)
from eps_dagster.kinds.patching.settings.mapshift import MapShiftSettings
from eps_dagster.stats.bootstrap import percentile_interval, resampled_positions

_Limits = tuple[float | None, float | None]


class ForcedChoice:
    """Every layer, predictor and metric meets the same null pairings and the same resamples, so
    they are drawn once: the pairings as indices into a cell's table of every outcome that one could
    have, and the resamples as counts."""

    def __init__(
        self, cells: Sequence[CellPairs], settings: MapShiftSettings, confidence: float, device: str
    ) -> None:
        self._cells, self._settings, self._confidence = cells, settings, confidence
        self._sides, self._lookups, self._null_trials = {}, {}, {}
        for cell, rng in zip(cells, self._streams(), strict=True):
            partners, is_swapped = null_pairings(cell, settings.choice_null_draws, rng)
            size, is_paired = len(cell.a), partners != NO_PARTNER
            place = (is_swapped * size + np.arange(size)) * size + partners
            lookups = np.where(is_paired, place, 2 * size**2)
            self._lookups[cell.name] = torch.as_tensor(lookups, device=device)
            self._sides[cell.name] = torch.as_tensor(np.stack([cell.a, cell.b]), device=device)
            self._null_trials[cell.name] = 2 * is_paired.sum(axis=1)
        self._null_trials[ALL_CELLS] = sum(self._null_trials.values())
        self._trials = {cell.name: 2 * np.bincount(cell.carriers) for cell in cells}  # by cluster
        self._trials[ALL_CELLS] = np.concatenate(list(self._trials.values()))

    def _streams(self) -> list[np.random.Generator]:
        return [np.random.default_rng(self._settings.seed)] * len(self._cells)

    @cached_property
    def _resamples(self) -> dict[str, tuple[Floats, Floats]]:
        return {name: _resamples(each, self._settings) for name, each in self._trials.items()}

    def score(self, similarities: Tensor) -> list[list[Row]]:
        """Return for each scoring a row for each cell and one for them all. `similarities` is
        [predictions, contexts, scorings]."""
        won, null_won = {}, {}  # by cell: [scorings, clusters] and [scorings, draws]
        for cell in self._cells:
            wins = _wins(self._sides[cell.name], similarities)
            outcomes = pad(wins.flatten(0, 2), (0, 0, 0, 1))
            drawn = embedding_bag(self._lookups[cell.name], outcomes, mode="sum")
            null_won[cell.name] = drawn.T.contiguous().cpu().numpy()
            own = wins[0].diagonal().cpu().numpy()
            won[cell.name] = np.array([np.bincount(cell.carriers, each) for each in own])
        won[ALL_CELLS] = np.hstack(list(won.values()))
        null_won[ALL_CELLS] = np.stack(list(null_won.values())).sum(axis=0, dtype=np.float64)
        return [
            [self._row(cell, won[cell][scoring], null_won[cell][scoring]) for cell in won]
            for scoring in range(similarities.shape[-1])
        ]

    def _row(self, cell: str, won: np.ndarray, null_won: np.ndarray) -> Row:
        trials, null_trials = int(self._trials[cell].sum()), self._null_trials[cell]
        row: Row = {"cell": cell, "n_pairs": trials // 2, "accuracy": won.sum() / trials}
        if len(won) > 1:
            row["lo"], row["hi"] = self._interval(cell, won)
        null = null_won[null_trials > 0] / null_trials[null_trials > 0]
        row["null_lo"], row["null_hi"] = self._band(null)
        return row

    def _interval(self, cell: str, won: np.ndarray) -> _Limits:
        counts, drawn_trials = self._resamples[cell]
        return percentile_interval(counts @ won / drawn_trials, self._confidence)

    def _band(self, null: Floats) -> _Limits:
        return percentile_interval(null, self._confidence)


class CalibratedChoice(ForcedChoice):
    """Cells that pair the same contexts are relabelled alike and share their clusters."""

    def _streams(self) -> list[np.random.Generator]:
        seed = self._settings.seed
        return [np.random.default_rng([seed, 3, cell.first_context]) for cell in self._cells]

    def _interval(self, cell: str, won: np.ndarray) -> _Limits:
        cells = (each for each in self._cells if cell in (each.name, ALL_CELLS))
        names = [(each.first_context, at) for each in cells for at in np.unique(each.carriers)]
        trials = self._trials[cell]
        shares, clusters = (won / trials).repeat(trials), numbered(names).repeat(trials).tolist()
        found = mean_interval(shares, clusters, scale=SHARE, confidence=self._confidence)
        return _widened(shares.mean(), found.lo, found.hi)

    def _band(self, null: Floats) -> _Limits:
        return _widened(null.mean(), *super()._band(null)) if null.size else (None, None)


def _widened(centre: float, lo: float | None, hi: float | None) -> _Limits:
    if lo is None or hi is None:
        return None, None
    below, above = SHARED_TRAINING * (centre - lo), SHARED_TRAINING * (hi - centre)
    return max(centre - below, 0), min(centre + above, 1)


def _resamples(trials: np.ndarray, settings: MapShiftSettings) -> tuple[Floats, Floats]:
    """Return how often each cluster is drawn [draws, clusters], and the trials in all [draws]."""
    size = len(trials)
    drawn = np.concatenate([*resampled_positions(size, settings.bootstrap_draws, settings.seed)])
    counts = np.zeros(drawn.shape)
    np.add.at(counts, (np.arange(len(drawn))[:, None], drawn), 1)
    return counts, counts @ trials


def null_pairings(
    cell: CellPairs, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return whose answers each pair is scored against, and whether their sides swap, both [draws,
    pairs]. A to B and B to A are the same two trials, so they swap together."""
    contests = numbered([frozenset(sides) for sides in zip(cell.a, cell.b, strict=True)])
    partners = cell.partners(draws, rng)
    return partners, rng.integers(2, size=(draws, contests.max() + 1))[:, contests]


def _wins(sides: Tensor, similarities: Tensor) -> Tensor:
    """Count the wins in two trials, as [unswapped or swapped, predicted pair, answered pair,
    scorings]. Ties lose. `sides` is [A or B, pairs]."""
    from_a, from_b = similarities[sides[:, None, :, None], sides[:, None, :]]
    leads = torch.stack([from_a[0] - from_a[1], from_b[1] - from_b[0]])
    return torch.stack([leads > 0, leads < 0]).sum(dim=1, dtype=torch.float32)
