"""Fuse the arithmetic between matrix products, compiling once whatever the number of tokens."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

BlockRunner = Callable[..., Any]  # takes a block, and then the block's own arguments


def run_block(block: nn.Module, *args: Any, **kwargs: Any) -> Any:
    """Run the class's own `forward`, without the block's hooks."""
    return type(block).forward(block, *args, **kwargs)


def compiled_block_runner() -> BlockRunner:
    """Return `run_block`, compiled once for each kind of block in a model."""
    compiled = _compile(run_block)

    def call(block: nn.Module, hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
        if hidden.shape[1] == 1:  # the compiler would specialise on it, in the middle of a run
            return run_block(block, hidden, *args, **kwargs)
        for value in (hidden, *args, *kwargs.values()):
            for each in value if isinstance(value, tuple) else (value,):
                if isinstance(each, Tensor) and each.shape[:2] == hidden.shape[:2]:
                    torch._dynamo.maybe_mark_dynamic(each, 1)
        return compiled(block, hidden, *args, **kwargs)

    return call


def compiled_for_any_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """The first axis of the function's first two arguments changes from call to call."""
    compiled = _compile(function)

    def call(*arguments: Any) -> Any:
        if len(arguments[0]) == 1:
            return function(*arguments)
        for tensor in arguments[:2]:
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        return compiled(*arguments)

    return call


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    # The compiler gives up on a function after a few variants, so each model gets its own copy.
    own = FunctionType(function.__code__.replace(), function.__globals__)
    return torch.compile(own, dynamic=False)
