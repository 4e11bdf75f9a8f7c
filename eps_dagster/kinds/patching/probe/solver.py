"""Fit kernel logistic regressions for many labellings, layers and folds at once."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from eps_dagster.kinds.patching.settings.analysis import ProbeSettings

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # Adam's defaults in torch
# Coefficients fitted at once. A CPU is fastest when all of Adam's state stays in its cache.
_CPU_BLOCK, _GPU_BLOCK = 2**16, 2**24


def held_out_logits(
    kernels: Tensor, swaps: NDArray[np.bool_], settings: ProbeSettings, *, are_alike: bool = False
) -> Tensor:
    """Return each carrier's two logits, from a probe trained on all other carriers.

    kernels: [layers, contexts, contexts], where contexts 2c and 2c + 1 are carrier c's sides.
    swaps:   [labellings, carriers], true where side A and not side B is the positive class.
    Returns  [labellings, layers, carriers, 2].

    `are_alike` promises that all carriers have the same two states.
    """
    num_layers, num_carriers, device = len(kernels), swaps.shape[1], kernels.device
    fits = _distinct_fits(swaps, are_alike)
    targets, pattern, sign = (torch.as_tensor(part, device=device) for part in fits)
    _, num_train, num_patterns = targets.shape

    contexts = torch.arange(2 * num_carriers, device=device)
    held_out = contexts.view(num_carriers, 2)
    train = without_each(held_out)
    folds = torch.arange(num_carriers, device=device)
    layer_folds = torch.cartesian_prod(torch.arange(num_layers, device=device), folds)

    block = _CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK
    patterns_per_block = min(num_patterns, max(1, block // num_train))
    folds_per_block = max(1, block // (num_train * max(patterns_per_block, num_train)))

    logits = kernels.new_empty(num_layers, num_carriers, num_patterns, 2)
    for batch in layer_folds.split(folds_per_block):
        layer, fold = batch.unbind(dim=1)
        stack, columns = layer[:, None, None], train[fold, None, :]
        train_kernel = kernels[stack, train[fold, :, None], columns]
        test_kernel = kernels[stack, held_out[fold, :, None], columns]
        for start in range(0, num_patterns, patterns_per_block):
            patterns = slice(start, start + patterns_per_block)
            labels = targets[fold, :, patterns].to(kernels.dtype)
            weights = _fit(train_kernel, labels, settings.l2 / num_layers, settings)
            logits[layer, fold, patterns] = (_with_bias(test_kernel) @ weights).mT

    return (logits[:, folds, pattern] * sign[..., None]).transpose(0, 1)


def trained_logits(train_kernel: Tensor, test_kernel: Tensor, settings: ProbeSettings) -> Tensor:
    """Return the test contexts' logits, from probes trained to find side B: every odd context.

    train_kernel: [layers, folds, n, n].  test_kernel: [layers, folds, m, n].
    Returns       [layers, folds, m].
    """
    num_layers, num_folds, n, _ = train_kernel.shape
    labels = train_kernel.new_tensor([0, 1]).repeat(num_layers * num_folds, n // 2)[..., None]
    weights = _fit(train_kernel.flatten(0, 1), labels, settings.l2 / num_layers, settings)
    return (_with_bias(test_kernel.flatten(0, 1)) @ weights).view(num_layers, num_folds, -1)


def without_each(carriers: Tensor) -> Tensor:
    """Return each fold's training contexts, from the contexts of [carriers, 2]."""
    folds = torch.arange(len(carriers), device=carriers.device)
    others = folds[:-1] + (folds[:-1] >= folds[:, None])
    return carriers[others].flatten(1)


def _distinct_fits(
    swaps: NDArray[np.bool_], are_alike: bool
) -> tuple[NDArray[np.bool_], NDArray[np.intp], NDArray[np.int8]]:
    """Find the label patterns that each fold must fit, and how they give each labelling's logits.

    A fold never sees its own carrier's labels, and flipping all the others only negates its
    logits. So C carriers need at most 2^(C-2) fits a fold, however many labellings there are.
    If the carriers are alike, only the number of swaps matters, which leaves C - 1.

    Returns targets [folds, training contexts, patterns], padded to the fold with most patterns,
    and each labelling's pattern and sign, both [labellings, folds].
    """
    distinct, patterns, signs = [], [], []
    for fold in range(swaps.shape[1]):
        seen = np.delete(swaps, fold, axis=1)
        if are_alike:
            seen.sort(axis=1)
        is_flipped = seen[:, 0]
        seen = seen ^ is_flipped[:, None]
        packed = np.ascontiguousarray(np.packbits(seen, axis=1))  # which sorts many times faster
        rows = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, first, pattern = np.unique(rows, return_index=True, return_inverse=True)
        distinct.append(seen[first])
        patterns.append(pattern)
        signs.append(np.where(is_flipped, -1, 1).astype(np.int8))

    most = max(map(len, distinct))
    side_a = np.stack([np.pad(unique, ((0, most - len(unique)), (0, 0))).T for unique in distinct])
    targets = np.stack([side_a, ~side_a], axis=2).reshape(len(distinct), -1, most)
    return targets, np.stack(patterns, axis=1), np.stack(signs, axis=1)


def _fit(kernel: Tensor, labels: Tensor, l2: float, settings: ProbeSettings) -> Tensor:
    """Minimise mean cross-entropy(Ka + b, labels) + l2 a'Ka by full-batch Adam, from zero.

    kernel is [batch, n, n] and labels [batch, n, patterns]. The result is [batch, n + 1, patterns]:
    a, then b. The gradient is written out so that the loop allocates nothing.
    """
    batch, n, num_patterns = labels.shape
    design = _with_bias(kernel)
    error_to_gradient = (design.mT / n).contiguous()
    penalty = torch.nn.functional.pad(2 * l2 * kernel, (0, 1, 0, 1))  # the bias goes free

    weights, gradient, momentum, variance, scale = labels.new_zeros(5, batch, n + 1, num_patterns)
    error = torch.empty_like(labels)
    for step in range(1, settings.epochs + 1):
        torch.bmm(design, weights, out=error).sigmoid_().sub_(labels)
        torch.bmm(error_to_gradient, error, out=gradient).baddbmm_(penalty, weights)

        momentum.lerp_(gradient, 1 - _BETA1)
        variance.mul_(_BETA2).addcmul_(gradient, gradient, value=1 - _BETA2)
        # Both bias corrections are folded into scalars, which saves two passes over the tensors.
        correction = math.sqrt(1 - _BETA2**step)
        torch.sqrt(variance, out=scale).add_(_EPSILON * correction)
        step_size = settings.learning_rate * correction / (1 - _BETA1**step)
        weights.addcdiv_(momentum, scale, value=-step_size)
    return weights


def _with_bias(kernel: Tensor) -> Tensor:
    return torch.nn.functional.pad(kernel, (0, 1), value=1.0)
