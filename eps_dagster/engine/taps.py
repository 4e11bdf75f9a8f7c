"""Edit and capture block outputs during a prefill, and prove that each edit landed."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eps_dagster.engine.interface import Edit
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.transfer import upload

Site = tuple[int, int]  # a prompt's index, and a position in it


class Taps:
    """One instance serves one group of prompts, which may take several forward passes.

    Before each pass, `aim` says which token is which. The pass then calls `edit` on what each block
    puts out, and `record` on what the next layer takes in. A site that no pass reaches stays NaN,
    so an edit that was skipped cannot pass for one that landed.
    """

    def __init__(
        self, shape: ModelShape, edits: Sequence[Edit | None], watched: Sequence[Site] = ()
    ) -> None:
        present = [(prompt, edit) for prompt, edit in enumerate(edits) if edit is not None]
        self._device = shape.device
        self._num_prompts = len(edits)
        self._edit_sites = [(prompt, edit.position) for prompt, edit in present]
        self._sites = [*self._edit_sites, *watched]
        self._edited_layers = {layer for _, edit in present for layer in edit.layers}

        vectors = np.zeros((len(present), shape.layers, shape.hidden), np.float32)
        is_edited = np.zeros((len(present), shape.layers), bool)
        for index, (_, edit) in enumerate(present):
            vectors[index, list(edit.layers)] = edit.vectors
            is_edited[index, list(edit.layers)] = True
        replaces = np.array([edit.mode == "replace" for _, edit in present], bool)
        self._vectors = upload(vectors, shape.device, torch.float32).to(shape.dtype)
        self._is_edited = upload(is_edited, shape.device, torch.bool)
        self._is_replaced = upload(is_edited & replaces[:, None], shape.device, torch.bool)
        self._before = torch.full_like(self._vectors, torch.nan)
        self._received = self._vectors.new_full(
            (len(self._sites), shape.layers, shape.hidden), torch.nan
        )

    def aim(self, prompts: NDArray[np.int64], positions: NDArray[np.int64]) -> None:
        """Name the prompt and the position of each token of the next pass; -1 for padding."""
        sites = zip(prompts.tolist(), positions.tolist(), strict=True)
        token_at = {site: token for token, site in enumerate(sites)}

        def locate(wanted: list[Site]) -> Tensor:
            found = [(i, token_at[site]) for i, site in enumerate(wanted) if site in token_at]
            return upload(np.array(found, np.int64).reshape(-1, 2).T.copy(), self._device)

        self._edits_here, self._edited_tokens = locate(self._edit_sites)
        self._sites_here, self._recorded_tokens = locate(self._sites)

    def edit(self, layer: int, hidden: Tensor) -> None:
        """Change `hidden` [tokens, hidden] in place."""
        if layer not in self._edited_layers or not len(self._edits_here):
            return
        here = self._edits_here
        before, vectors = hidden[self._edited_tokens], self._vectors[:, layer][here]
        self._before[:, layer].index_copy_(0, here, before)
        after = torch.where(self._is_replaced[:, layer, None][here], vectors, before + vectors)
        hidden.index_copy_(0, self._edited_tokens, after)

    def record(self, layer: int, hidden: Tensor) -> None:
        if len(self._sites_here):
            self._received[:, layer].index_copy_(0, self._sites_here, hidden[self._recorded_tokens])

    def states(self) -> Tensor:
        """Return [watched sites, layers, hidden], in the model's dtype."""
        return self._received[len(self._edit_sites) :]

    def injection_errors(self) -> Tensor:
        """Return [prompts]: zero without an edit, and infinite for an edit that no pass reached."""
        wanted = torch.where(
            self._is_replaced[..., None], self._vectors, self._before + self._vectors
        ).float()
        distance = (self._received[: len(wanted)].float() - wanted).norm(dim=2)
        relative = distance / wanted.norm(dim=2).clamp(min=torch.finfo(torch.float32).tiny)
        worst = relative.where(self._is_edited, 0.0).nan_to_num(torch.inf, torch.inf).amax(1)
        prompts = upload([prompt for prompt, _ in self._edit_sites], self._device)
        return worst.new_zeros(self._num_prompts).index_copy_(0, prompts, worst)
