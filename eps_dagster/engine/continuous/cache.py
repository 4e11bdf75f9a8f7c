"""The cache holds pages of keys and values, and a recurrent state for each slot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from eps_dagster.engine.continuous.layers import Attention, DeltaNet, Layer
from eps_dagster.engine.continuous.scheduler import Capacity
from eps_dagster.engine.shape import ModelShape
from eps_dagster.engine.transfer import upload

BACKLOG = 8  # a kernel may hold back this many updates before it writes a recurrent state


@dataclass(frozen=True)
class Recurrence:
    """This is one linear-attention layer's memory. Every tensor starts with [slots]."""

    window: Tensor  # [taps - 1, channels]: the convolution's last inputs, oldest first
    state: Tensor  # [heads, key_dim, value_dim], float32
    backlog_keys: Tensor  # [heads, BACKLOG, key_dim], float32
    backlog_values: Tensor  # [heads, BACKLOG, value_dim], float32
    backlog_decays: Tensor  # [heads, BACKLOG], float32: log decay since the state was written


class Cache:
    """It has one slot and one page more than `capacity`: padding and ended rows compute there.

    Nothing is cleared between rows. Attention reads no further than a token's own position, and a
    recurrence starts from zero at position 0.
    """

    def __init__(self, layers: Sequence[Layer], shape: ModelShape, capacity: Capacity) -> None:
        self.page_size = capacity.page_size
        self.scratch_slot = capacity.rows
        self._device = shape.device
        slots, pages = capacity.rows + 1, capacity.pages + 1

        def empty(*size: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.empty(size, dtype=dtype, device=shape.device)

        attending = defaultdict[tuple[int, int], list[int]](list)
        for index, layer in enumerate(layers):
            if isinstance(layer, Attention):
                attending[layer.kv_heads, layer.head_dim].append(index)
        recurring = {i: layer for i, layer in enumerate(layers) if isinstance(layer, DeltaNet)}
        # Layers of a kind share one allocation, so that a fork is one copy for all of them.
        self._paged: list[Tensor] = []
        self._slotted: list[Tensor] = []
        self._backlogs: list[Tensor] = []
        self.keys_and_values: dict[int, Tensor] = {}  # [pages x page_size, 2, kv_heads, head_dim]
        self.recurrences: dict[int, Recurrence] = {}
        for heads, alike in attending.items():
            paged = empty(len(alike), pages, self.page_size, 2, *heads, dtype=shape.dtype)
            self._paged.append(paged)
            self.keys_and_values.update(zip(alike, paged.flatten(1, 2), strict=True))
        if recurring:
            net, lead = next(iter(recurring.values())), (len(recurring), slots)
            self._slotted = [
                empty(*lead, len(net.convolution) - 1, net.channels, dtype=shape.dtype),
                empty(*lead, net.heads, net.key_dim, net.value_dim),
            ]
            self._backlogs = [
                empty(*lead, net.heads, BACKLOG, net.key_dim),
                empty(*lead, net.heads, BACKLOG, net.value_dim),
                empty(*lead, net.heads, BACKLOG),
            ]
            per_layer = zip(*self._slotted, *self._backlogs, strict=True)
            self.recurrences = {
                layer: Recurrence(*parts) for layer, parts in zip(recurring, per_layer, strict=True)
            }
        longest = min(capacity.tokens, shape.context or capacity.tokens)
        width = -(-longest // self.page_size)
        self.page_table = empty(slots, width, dtype=torch.int32).fill_(capacity.pages)

    @property
    def bytes_per_slot(self) -> int:
        return sum(tensor[:, 0].nbytes for tensor in self._slotted + self._backlogs)

    @property
    def bytes_per_page(self) -> int:
        return sum(tensor[:, 0].nbytes for tensor in self._paged)

    def map_pages(self, entries: Sequence[tuple[int, int, int]]) -> None:
        """Each entry is a slot, an index into its pages, and the page to put there."""
        if entries:
            slots, indices, pages = upload(entries, self._device).T
            self.page_table[slots, indices] = pages.int()

    def locate(self, slots: Tensor, positions: Tensor) -> Tensor:
        """Return where these tokens' keys and values are."""
        pages = self.page_table[slots, positions // self.page_size].long()
        return pages * self.page_size + positions % self.page_size

    def fork(self, slots: tuple[int, int], pages: tuple[int, int]) -> None:
        """Copy what a fresh prefill cannot share: its recurrent memory and its unfilled last page.
        Each pair is a source and a target."""
        for (source, target), tensors in ((slots, self._slotted), (pages, self._paged)):
            for tensor in tensors if source != target else ():
                tensor[:, target] = tensor[:, source]
