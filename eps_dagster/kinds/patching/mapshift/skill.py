"""Score predicted answer states against the real ones, by R² and by retrieval among contexts."""

import torch
from torch import Tensor

from eps_dagster.kinds.patching.mapshift.layout import Floats
from eps_dagster.kinds.patching.mapshift.products import squared_lengths

_TIE = 1e-9  # relative


def squared_errors(predicted: Tensor, actual: Tensor) -> Floats:
    """Return [contexts], summed over dimensions. `predicted` may be [hidden], the same for all."""
    return squared_lengths(actual - predicted).cpu().numpy()


def r_squared(errors: Floats, baseline_errors: Floats) -> float | None:
    return float(1 - errors.sum() / total) if (total := baseline_errors.sum()) else None


def similarities(predicted: Tensor, actual: Tensor) -> dict[str, Tensor]:
    """Return the uncentred cosine and minus the squared distance, each [predictions, contexts]."""
    products = predicted @ actual.T
    rows, columns = squared_lengths(predicted)[:, None], squared_lengths(actual)
    return {
        "cosine": products / (rows * columns).sqrt(),
        "euclidean": 2 * products - rows - columns,
    }


def true_ranks(similarity: Tensor) -> Floats:
    """Rank each prediction's own context: 1, plus those closer, plus half of those tied with it.
    The rank is NaN where its own similarity is undefined."""
    own = similarity.diagonal()[:, None]
    lead, tolerance = similarity - own, _TIE * own.abs()
    num_tied = (lead.abs() <= tolerance).sum(dim=1).double() - 1
    ranks = 1 + (lead > tolerance).sum(dim=1) + num_tied / 2
    return torch.where(own[:, 0].isnan(), torch.nan, ranks).cpu().numpy()
