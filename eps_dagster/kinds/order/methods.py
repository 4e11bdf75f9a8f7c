"""Compute each method's answer to one item, and each rule's decision to escalate it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from eps_dagster.engine.labels import win_shares, winner
from eps_dagster.kinds.order import formulas
from eps_dagster.kinds.order.formulas import Probabilities
from eps_dagster.kinds.order.prompts import CANONICAL as FIRST_SHIFT
from eps_dagster.kinds.order.prompts import FORWARD, REVERSED, shifts
from eps_dagster.kinds.order.settings import EscalationSettings
from eps_dagster.store import Row

CANONICAL, NULL_PRIOR, PRIDE, CYCLIC = "canonical", "null_prior", "pride", "cyclic"
MIRROR_CANVAS, MIRROR_TWO_PASS = MIRRORS = "mirror_canvas", "mirror_two_pass"

Readouts = Mapping[str, Probabilities]  # of one item, by ordering


def stacked(item: Row, readouts: Readouts) -> Probabilities:
    """Stack an item's readouts as [shifts, options]."""
    return np.array([readouts[ordering] for ordering in shifts(item["n_options"])])


def predictions(
    item: Row,
    readouts: Readouts,
    null_prior: Probabilities,
    alpha: float,
    pride_prior: Probabilities | None,
) -> list[Row]:
    """An item that estimates PriDe's prior is given none, and gets the ensemble's answer."""
    cycle = stacked(item, readouts)
    ensemble = _answer(item, cycle.mean(0), passes=len(cycle))
    pride = ensemble
    if pride_prior is not None:
        pride = _one_pass(item, formulas.debiased(cycle, pride_prior, 1))
    is_canvas = FORWARD in readouts
    pair = np.array([readouts[FORWARD if is_canvas else FIRST_SHIFT], readouts[REVERSED]])
    by_method = {
        CANONICAL: _one_pass(item, cycle),
        NULL_PRIOR: _one_pass(item, formulas.debiased(cycle, null_prior, alpha)),
        PRIDE: pride,
        CYCLIC: ensemble,
        MIRROR_CANVAS if is_canvas else MIRROR_TWO_PASS: _mirror(item, pair, 1 if is_canvas else 2),
    }
    about = {name: item[name] for name in ("item_id", "regime", "n_options")}
    return [about | {"method": method} | row for method, row in by_method.items()]


def decisions(predicted: Mapping[str, Row], bars: EscalationSettings) -> Iterator[Row]:
    """Decide from an item's predictions. A rule guards the answer whose passes it reads."""
    single = predicted[CANONICAL]
    [mirror] = (predicted[method] for method in MIRRORS if method in predicted)
    is_unsure = mirror["mirror_disagreed"] or mirror["entropy"] >= bars.entropy
    rules = {
        "entropy": (single, single["entropy"] >= bars.entropy),
        "forward_entropy": (mirror, mirror["forward_entropy"] >= bars.entropy),
        "mirror_jsd": (mirror, is_unsure or mirror["mirror_normalised_jsd"] >= bars.mirror_jsd),
        "mirror_tvd": (mirror, is_unsure or mirror["mirror_tvd"] >= bars.mirror_tvd),
    }
    for rule, (guarded, is_escalated) in rules.items():
        outcome = {"is_error": not guarded["is_correct"], "flipped": single["flipped"]}
        about = {name: guarded[name] for name in ("item_id", "regime", "method")}
        yield about | {"rule": rule, "escalated": is_escalated} | outcome


def _answer(item: Row, p: Probabilities, passes: int) -> Row:
    answer, soft = winner(p), item["soft_labels"]
    return {
        "probabilities": p.tolist(),
        "answer": answer,
        "is_correct": answer == item["gold"],
        "credit": float(win_shares(p)[item["gold"]]),
        "brier": formulas.brier(p, item["gold"]),
        "soft_tvd": formulas.tvd(p, soft) if soft else None,
        "entropy": formulas.normalised_entropy(p),
        "passes": passes,
    }


def _one_pass(item: Row, cycle: Probabilities) -> Row:
    """The first shift is the answer. The others show what another order would have given."""
    count, gold = len(cycle), item["gold"]
    credits = win_shares(cycle)[(gold - np.arange(count)) % count, gold].tolist()
    return _answer(item, cycle[0], passes=1) | {
        "cyclic_jsd": formulas.jsd(cycle),
        "cyclic_max_tvd": formulas.max_tvd(cycle),
        "flipped": formulas.has_flipped(cycle),
        "correct_by_position": [each == 1 for each in credits],
        "credit_by_position": credits,
    }


def _mirror(item: Row, pair: Probabilities, passes: int) -> Row:
    jsd = formulas.jsd(pair)
    return _answer(item, pair.mean(0), passes) | {
        "forward_entropy": formulas.normalised_entropy(pair[0]),
        "mirror_tvd": formulas.tvd(*pair),
        "mirror_jsd": jsd,
        "mirror_normalised_jsd": jsd / math.log(2),
        "mirror_disagreed": formulas.has_flipped(pair),
    }
