"""Score predicted answer states against the real ones, by R² and by retrieval among contexts."""

import numpy as np

from eps_dagster.kinds.patching.mapshift.ridge import Floats

_TIE = 1e-9  # relative


def r_squared(predicted: Floats, actual: Floats, centre: Floats) -> float | None:
    """Pool over dimensions, against predicting `centre`, which is [hidden] or like `actual`."""
    total = np.square(actual - centre).sum()
    return float(1 - np.square(predicted - actual).sum() / total) if total else None


def similarities(predicted: Floats, actual: Floats) -> dict[str, Floats]:
    """Return the uncentred cosine and minus the squared distance, each [predictions, contexts]."""
    products = predicted @ actual.T
    rows, columns = np.vecdot(predicted, predicted)[:, None], np.vecdot(actual, actual)
    with np.errstate(divide="ignore", invalid="ignore"):
        cosine = products / np.sqrt(rows * columns)
    return {"cosine": cosine, "euclidean": 2 * products - rows - columns}


def true_ranks(similarity: Floats) -> Floats:
    """Rank each prediction's own context: 1, plus those closer, plus half of those tied with it.
    The rank is NaN where its own similarity is undefined."""
    own = similarity.diagonal()[:, None]
    lead, tolerance = similarity - own, _TIE * np.abs(own)
    ranks = 1 + (lead > tolerance).sum(axis=1) + ((np.abs(lead) <= tolerance).sum(axis=1) - 1) / 2
    return np.where(np.isnan(own[:, 0]), np.nan, ranks)
