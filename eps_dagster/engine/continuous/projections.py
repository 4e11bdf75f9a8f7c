"""Arrange a model's linear layers for speed. Those that read one input become one product."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
FEWEST_ROWS, MOST_ROWS = 4, 48  # with which weights-first wins on both Intel and AMD
FEWEST_WEIGHTS = 2**18  # a smaller product is over too soon to repay the transposing


def project(hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `F.linear`. At a decode step's size, MKL is up to twice as fast with the weights as
    the first factor."""
    rows = hidden.numel() // hidden.shape[-1]
    if not (_may_go_first(weight) and FEWEST_ROWS <= rows <= MOST_ROWS):
        return F.linear(hidden, weight, bias)
    product = (weight @ hidden.flatten(0, -2).T).T.contiguous().unflatten(0, hidden.shape[:-1])
    return product if bias is None else product.add_(bias)


def _may_go_first(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= FEWEST_WEIGHTS


class _WeightsFirstLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return project(input, self.weight, self.bias)


def put_weights_first(model: nn.Module) -> None:
    for each in model.modules():
        if type(each) is nn.Linear and _may_go_first(each.weight):
            each.__class__ = _WeightsFirstLinear


class StackedLinear(nn.Module):
    """The matrices share their memory with those of the modules given."""

    def __init__(self, linears: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.widths = [linear.out_features for linear in linears]
        self.weight = _stack([linear.weight for linear in linears])
        self.bias = None if linears[0].bias is None else _stack([each.bias for each in linears])

    def forward(self, hidden: Tensor) -> Tensor:
        return project(hidden, self.weight, self.bias)


def _stack(parameters: Sequence[Tensor]) -> nn.Parameter:
    """Join parameters along their first axis, and leave each one a view of the whole."""
    first, lengths = parameters[0].data, list(map(len, parameters))
    if all(_is_followed_by(*pair) for pair in pairwise(parameters)):
        # Another engine has joined them, and a second copy would double their memory.
        whole = first.as_strided((sum(lengths), *first.shape[1:]), first.stride())
    else:
        whole = torch.cat([parameter.data for parameter in parameters])
        for parameter, part in zip(parameters, whole.split(lengths), strict=True):
            parameter.data = part
    return nn.Parameter(whole, requires_grad=False)


def _is_followed_by(one: Tensor, other: Tensor) -> bool:
    is_shared = one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()
    is_dense = one.is_contiguous() and other.is_contiguous()
    return is_shared and is_dense and one.data_ptr() + one.nbytes == other.data_ptr()


class _SharedProduct:
    """This holds the whole product from the first sibling's call until the last one's."""

    def __init__(self, stacked: StackedLinear) -> None:
        self._stacked, self._widths = stacked, stacked.widths
        self._source: Tensor | None = None
        self._parts: Sequence[Tensor] = ()

    def part(self, index: int, hidden: Tensor) -> Tensor:
        if self._source is not hidden:
            whole = self._stacked.forward(hidden)
            self._source, self._parts = hidden, whole.split_with_sizes(self._widths, dim=-1)
        own = self._parts[index]
        if index == len(self._widths) - 1:
            self._source, self._parts = None, ()
        return own


def stack_siblings(block: nn.Module) -> None:
    for module in list(block.modules()):
        for names in SIBLINGS:
            found = (getattr(module, name, None) for name in names)
            linears = [each for each in found if type(each) is nn.Linear]
            forms = {(each.in_features, each.bias is None) for each in linears}
            if len(linears) == len(names) and len(forms) == 1:
                product = _SharedProduct(StackedLinear(linears))
                for index, name in enumerate(names):
                    delattr(module, name)
                    setattr(module, name, partial(product.part, index))
