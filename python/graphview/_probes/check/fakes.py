"""Finding a custom op whose real result is not what its fake implementation promised the compiler."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch.utils._pytree import tree_leaves

from .arithmetic import OWN
from .report import Culprit, operand_records, statistics_of
from .running import run_on_copies
from .stage_graph import StageGraph, example_of, is_custom


def broken_promises(graph: StageGraph, arguments: Sequence[Any], layout_matters: bool) -> dict[Any, Culprit]:
    """By node, in the graph's order. Only kernels rely on strides, and on a result having memory of its own."""
    found: dict[Any, Culprit] = {}

    def inspect(node: Any, operands: dict[Any, Any], result: Any) -> None:
        if not is_custom(node.target):
            return
        for fake, real in zip(_tensors(example_of(node)), _tensors(result)):
            fault = _wrong_type(fake, real)
            if fault is None and layout_matters:
                fault = _wrong_strides(fake, real) or _undeclared_view(node, real, operands)
            if fault is not None:
                records = operand_records({source.name: statistics_of(data) for source, data in operands.items()})
                found[node] = Culprit(graph.journal_of(node), node.name, fault, None, statistics_of(real), records)

    if graph.has_custom_ops():
        run_on_copies(graph, arguments, OWN, inspect)
    return found


def traced_back(culprit: Culprit, graph: StageGraph, arguments: Sequence[Any], layout_matters: bool) -> Culprit:
    """The broken promise that the culprit depends on, or else the culprit as it is."""
    if culprit.graph is not graph.journal:
        return culprit
    behind = graph.nodes_behind([graph.nodes[culprit.node]])
    for node, cause in broken_promises(graph, arguments, layout_matters).items():
        if node in behind:
            effect = f"the first wrong value is at `{culprit.node}`: {culprit.reason}"
            path = [*graph.path(node, [graph.nodes[culprit.node]]), *culprit.path]
            return cause._replace(
                expected=culprit.expected, actual=culprit.actual, path=path, notes=[effect, *culprit.notes]
            )
    return culprit


def _wrong_type(fake: Any, real: Any) -> str | None:
    if fake.dtype != real.dtype:
        return f"it returns {real.dtype}, but its fake implementation promised {fake.dtype}"
    if _contradicts(fake.shape, real.shape):
        return f"it returns the shape {list(real.shape)}, but its fake implementation promised {list(fake.shape)}"
    return None


def _wrong_strides(fake: Any, real: Any) -> str | None:
    counted = [dim for dim, size in enumerate(real.shape) if size > 1]
    if _contradicts([fake.stride(dim) for dim in counted], [real.stride(dim) for dim in counted]):
        return f"it returns the strides {real.stride()}, but its fake implementation promised {fake.stride()}"
    return None


def _undeclared_view(node: Any, real: Any, operands: dict[Any, Any]) -> str | None:
    schema = getattr(node.target, "_schema", None)
    if schema is None or any(returned.alias_info for returned in schema.returns):
        return None
    for source, data in operands.items():
        if any(torch._C._is_alias_of(real, tensor) for tensor in _tensors(data)):
            return f"its result shares memory with `{source.name}`, which its schema does not declare"
    return None


def _contradicts(promised: Sequence[Any], real: Sequence[int]) -> bool:
    """A symbol may stand for any number."""
    if len(promised) != len(real):
        return True
    return any(isinstance(number, int) and number != actual for number, actual in zip(promised, real))


def _tensors(value: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided]
