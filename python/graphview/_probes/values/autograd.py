"""Finding the autograd nodes that a stretch of code made."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

import torch


def next_sequence_number() -> int:
    """Autograd numbers the nodes of a thread as it makes them."""
    return int(torch.autograd._get_sequence_nr())


class AutogradSpan:
    """The nodes made on this thread from now until `end`."""

    def __init__(self) -> None:
        self._first = next_sequence_number()
        self._past_last = self._first

    def end(self) -> None:
        self._past_last = next_sequence_number()

    def holds(self, node: Any) -> bool:
        return node is not None and self._first <= node._sequence_nr() < self._past_last

    def roots(self, outputs: Sequence[Any]) -> dict[int, Any]:
        """The outputs through which a gradient can enter, by position. One that is returned twice counts once."""
        tensors = {id(value): (at, value) for at, value in enumerate(outputs) if isinstance(value, torch.Tensor)}
        return {position: tensor for position, tensor in tensors.values() if self.holds(tensor.grad_fn)}

    def nodes_below(self, roots: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Each node that these tensors' gradients pass through, with its `next_functions`."""
        waiting = list({root.grad_fn: None for root in roots})
        seen = set(waiting)
        while waiting:
            node = waiting.pop()
            edges = node.next_functions
            yield node, edges
            for target, _ in edges:
                if target not in seen and self.holds(target):
                    seen.add(target)
                    waiting.append(target)


def backward_will_run_again() -> bool:
    """Whether the backward pass under way may have `retain_graph`. Torch 2.4 does not tell."""
    keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", None)
    return keeps_graph is None or bool(keeps_graph())
