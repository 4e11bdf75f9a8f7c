"""Capture the decode step as CUDA graphs, one for each of a few batch sizes."""

from bisect import bisect_left
from collections.abc import Callable

import torch
from torch import Tensor


def batch_sizes(max_rows: int) -> list[int]:
    """Padding is nearly free while a step is bound by reading the weights, and costly after. Large
    sizes are whole tiles of 128 all the same: cuBLAS can take longer for 448 rows than for 512."""
    sizes = {8, 16, *range(32, 256, 32), 256, 320, *range(384, max_rows, 128), max_rows}
    return sorted(size for size in sizes if size <= max_rows)


class GraphedStep:
    """`step` takes slots, keeps all its results in tensors that outlive it, and ignores `idle`."""

    def __init__(
        self, step: Callable[[Tensor], None], max_rows: int, idle: int, device: torch.device
    ) -> None:
        self._idle = idle
        self._sizes = batch_sizes(max_rows)
        self._slots = torch.full((max_rows,), idle, device=device)
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)
        stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(stream):
            # Largest first: the others then fit in its memory, and the compiler tunes for it.
            for size in reversed(self._sizes):
                step(self._slots[:size])  # compiles and allocates, which a capture may not do
                stream.synchronize()
                graph = self._graphs[size] = torch.cuda.CUDAGraph()
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    step(self._slots[:size])
                finally:
                    graph.capture_end()
        torch.cuda.empty_cache()

    def bind(self, slots: Tensor) -> Callable[[], None]:
        """Return a function that runs one step on these slots, until the next `bind`."""
        self._slots.fill_(self._idle)[: len(slots)] = slots
        return self._graphs[self._sizes[bisect_left(self._sizes, len(slots))]].replay
