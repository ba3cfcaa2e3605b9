"""Gradients for a comparison, which no loss has to provide."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .running import Slot
from .tracing import fixed_numbers


def gradients(outputs: Any, leaves: dict[int, Any], retains_graph: bool = False) -> dict[Slot, Any]:
    """The gradient of each leaf for fixed cotangents. That of a leaf which no output depends on is zero."""
    ends = [
        (output, _cotangent(output, position))
        for position, output in enumerate(tree_leaves(outputs))
        if isinstance(output, torch.Tensor) and output.requires_grad
    ]
    if not leaves:
        return {}
    found: Any = [None] * len(leaves)
    if ends:
        tensors, cotangents = zip(*ends)
        with torch._C._DisableAutocast():
            found = torch.autograd.grad(tensors, list(leaves.values()), cotangents, retains_graph, allow_unused=True)
    return {
        Slot("gradient", position): torch.zeros_like(leaf) if gradient is None else gradient
        for (position, leaf), gradient in zip(leaves.items(), found)
    }


def _cotangent(output: Any, position: int) -> Any:
    # These numbers are the same in every dtype, and none is zero.
    sixteenths = (fixed_numbers(output.numel(), "cpu", 0.6180339887 + position / 7) * 16).floor() + 0.5
    return (sixteenths / 16).to(output.dtype).to(output.device).reshape(output.shape)
