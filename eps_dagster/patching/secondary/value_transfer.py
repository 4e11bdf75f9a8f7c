"""Whether a probe that tells value b from a also tells b from c, which it has never seen."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from eps_dagster.patching.analysis_settings import ProbeSettings
from eps_dagster.patching.probe import linear_kernel, pooled_auc
from eps_dagster.patching.probe_solver import trained_logits


class TransferCurves(NamedTuple):
    """AUC of b against c, each [layers]."""

    shared: NDArray[np.float64]
    held_out: NDArray[np.float64]


def transfer_curves(states: NDArray[np.floating], settings: ProbeSettings) -> TransferCurves:
    """`states` is [carriers, 3, layers, hidden], with the values in the order a, b, c.

    `shared` trains on all carriers, so the states of b that it is tested on are those that it was
    trained on, and a probe that only remembers them scores well. `held_out` tests each carrier
    with a probe trained on the others.
    """
    layers = (torch.from_numpy(state.astype(np.float64)) for state in np.moveaxis(states, 2, 0))
    kernels = torch.stack([linear_kernel(layer) for layer in layers]).float()
    contexts = torch.arange(3 * len(states)).view(-1, 3)
    a_and_b, b_and_c = contexts[:, :2], contexts[:, 1:]

    def auc(train: torch.Tensor, test: torch.Tensor) -> NDArray[np.float64]:
        """Both are [folds, contexts]."""
        columns = train[:, None, :]
        seen, unseen = (kernels[:, rows[:, :, None], columns] for rows in (train, test))
        b, c = trained_logits(seen, unseen, settings).view(len(kernels), -1, 2).unbind(dim=-1)
        return pooled_auc(b, c).numpy()

    folds = torch.arange(len(states))
    others = torch.stack([a_and_b[folds != fold].flatten() for fold in folds])
    return TransferCurves(auc(a_and_b.reshape(1, -1), b_and_c.reshape(1, -1)), auc(others, b_and_c))
