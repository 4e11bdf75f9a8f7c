"""Declare what each figure of an order study reads, and the function that draws it."""

from functools import partial

from eps_dagster.extend import Figure, Input

_STATS, _SCORES = partial(Input, "order_stats"), partial(Input, "order_scores")

FIGURES = (
    Figure("order_methods", f"{__name__}.comparisons:methods", [_STATS("methods")]),
    Figure("order_escalation", f"{__name__}.doubt:escalation", [_STATS("curves", "escalation")]),
    Figure("order_positions", f"{__name__}.comparisons:positions", [_STATS("positions")]),
    Figure("order_priors", f"{__name__}.comparisons:priors", [_SCORES("priors")]),
    Figure("order_regimes", f"{__name__}.comparisons:regimes", [_STATS("regimes")]),
    Figure(
        "order_blind_spot",
        f"{__name__}.doubt:blind_spot",
        [_SCORES("predictions")],
        lambda design: {"bar": design.settings.escalation.entropy},
    ),
)
