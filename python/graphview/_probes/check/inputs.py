"""Copies of a call's inputs, so that a comparison changes nothing of the program's."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple, Sequence

import torch

from .arithmetic import Precision, nudged, widened_dtype

# Of a larger storage, such as a data set that a batch is a slice of, only the part in use is copied.
_MOST_UNUSED_ELEMENTS = 1 << 20
_ALIGNMENT = 64
_INPUT_STEPS = 2


class Copies(NamedTuple):
    arguments: list[Any]
    # By the position of the argument: the tensor to take its gradient for.
    leaves: dict[int, Any]


def is_plain_tensor(value: Any) -> bool:
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return value.layout == torch.strided and not (value.is_nested or value.is_quantized or value.is_meta)


def why_not_copyable(arguments: Sequence[Any]) -> str | None:
    for value in arguments:
        if not is_plain_tensor(value) and not isinstance(value, (int, float, str, type(None))):
            kind = "tensor that is not dense" if type(value) is torch.Tensor else type(value).__name__
            return f"an input is a {kind}, which cannot be copied"
    return None


def copy_inputs(arguments: Sequence[Any], precision: Precision, with_gradients: bool = False) -> Copies:
    """The copies have the strides of the originals, and share memory where those do."""
    sharing: dict[Any, dict[int, Any]] = defaultdict(dict)
    for value in arguments:
        if isinstance(value, torch.Tensor):
            sharing[value.untyped_storage()._cdata, value.dtype][id(value)] = value
    copies = {}
    leaves = {}
    for group in sharing.values():
        originals = list(group.values())
        for original, copied in zip(originals, _copy_views(originals, precision)):
            if with_gradients and original.requires_grad:
                leaves[id(original)] = copied.requires_grad_()
                # The graph may change an input in place if it is not a leaf.
                if not original.is_leaf and len(originals) == 1 and _is_dense(copied):
                    copied = copied.clone()
            copies[id(original)] = copied
    return Copies(
        arguments=[copies.get(id(value), value) for value in arguments],
        leaves={position: leaves[id(value)] for position, value in enumerate(arguments) if id(value) in leaves},
    )


def _copy_views(views: list[Any], precision: Precision) -> list[Any]:
    dtype = widened_dtype(views[0].dtype) if precision.is_float64 else views[0].dtype
    start = min(view.storage_offset() for view in views)
    start = start - start % _ALIGNMENT if start > _MOST_UNUSED_ELEMENTS else 0
    end = max(_end_of(view) for view in views)
    memory = views[0].detach().as_strided((max(end - start, 0),), (1,), start)
    if precision.input_seed is not None and memory.is_floating_point():
        memory = nudged(memory, memory.dtype, _INPUT_STEPS, torch.Generator().manual_seed(precision.input_seed))
    memory = memory.to(dtype, copy=True)
    return [memory.as_strided(view.shape, view.stride(), view.storage_offset() - start).detach() for view in views]


def _end_of(view: Any) -> int:
    if view.numel() == 0:
        return 0
    return int(view.storage_offset() + 1 + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride())))


def _is_dense(tensor: Any) -> bool:
    return bool(torch.empty_like(tensor, device="meta").stride() == tensor.stride())
