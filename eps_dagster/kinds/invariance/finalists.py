"""Choose the reversals that go on, and test whether they repeat when the answer is sampled."""

from collections.abc import Iterable

from eps_dagster.extend import Row, grouped
from eps_dagster.kinds.invariance.policy import uniform
from eps_dagster.kinds.invariance.settings import DrawSettings


def deduplicated(pairs: Iterable[Row], one_per: str) -> list[Row]:
    """Keep, of a story's reversals in one group, the one that goes furthest to the other side."""
    reversals = (pair for pair in pairs if pair["is_reversal"])
    groups = grouped(reversals, "story_id", "story_id" if one_per == "story" else one_per)
    return [min(g, key=lambda p: (p["variant_margin"], p["variant_id"])) for g in groups.values()]


def staged_draws(finalist: Row, settings: DrawSettings) -> tuple[list[Row], Row]:
    """The confirming draws are new ones, so the luck that passed the screen is not counted."""
    screen = _draws(finalist, "screen", settings.screen, settings)
    screened = _counts(screen)
    advanced = 2 * min(screened) > len(screen)
    confirm = _draws(finalist, "confirm", settings.confirm if advanced else 0, settings)
    confirmed = _counts(confirm)
    is_majority = 2 * min(confirmed) > len(confirm)
    return screen + confirm, {
        "variant_id": finalist["variant_id"],
        "n_screen": len(screen),
        "screen_original": screened[0],
        "screen_variant": screened[1],
        "n_confirm": len(confirm),
        "confirm_original": confirmed[0] if advanced else None,
        "confirm_variant": confirmed[1] if advanced else None,
        "advanced": advanced,
        "is_majority": is_majority,
        "is_strong": is_majority and min(confirmed) / len(confirm) >= settings.strong_share,
    }


def _draws(finalist: Row, stage: str, count: int, settings: DrawSettings) -> list[Row]:
    """The answer is one of two codes, so its margin is its whole distribution. Both arms of a draw
    use the same random number."""
    from scipy.special import expit  # slow to load

    original, variant = (
        float(expit(finalist[f"{arm}_margin"] / settings.temperature))
        for arm in ("original", "variant")
    )
    numbers = (uniform(settings.seed, finalist["variant_id"], stage, n) for n in range(count))
    return [
        {"variant_id": finalist["variant_id"], "stage": stage, "draw": draw}
        | {"original_agrees": number < original, "variant_opposes": number >= variant}
        for draw, number in enumerate(numbers)
    ]


def _counts(draws: list[Row]) -> tuple[int, int]:
    return sum(d["original_agrees"] for d in draws), sum(d["variant_opposes"] for d in draws)
