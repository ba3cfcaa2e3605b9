"""A replay that keeps a `Step` for each value, and no tensor."""

from __future__ import annotations

import bisect
from typing import AbstractSet, Any, NamedTuple, Sequence

import torch

from .. import effects
from ..replay import UNKNOWN, Replay, Value
from ..snapshot import Snapshot
from ..statistics import Summary, summarize
from . import reasons
from .autograd import next_sequence_number
from .call import Call, Exit, Role
from .step import MOVING_OPS, Kinds, Step

# Their results hold whatever was in memory, which differs from call to call.
UNINITIALIZED_OPS = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")


class Arrival(NamedTuple):
    """The tag of a value that comes from outside the replayed graphs."""

    source: str
    expected: Kinds


class Trace(Replay):
    """The steps whose keys are in `repaired` get finite values in place of their NaNs and infinities."""

    def __init__(self, call: Call, repaired: AbstractSet[Any]) -> None:
        super().__init__()
        self.current_call = call
        self.steps: list[Step] = []
        self.exits: dict[Exit, Step] = {}
        self._repaired = repaired
        self._sequence_numbers: list[int] = []

    def add(self, step: Step) -> Step:
        self.steps.append(step)
        self._sequence_numbers.append(next_sequence_number())
        return step

    def maker_of(self, autograd_node: Any) -> Step:
        return self.steps[bisect.bisect_right(self._sequence_numbers, autograd_node._sequence_nr())]

    def observe(self, snapshot: Snapshot, node: Any, result: Any, operands: list[Value], args: Sequence[Any]) -> Value:
        op = node.op if node.op in ("placeholder", "get_attr") else plain_op(node.target)
        earlier = [operand.tag for operand in operands if isinstance(operand.tag, Step)]
        step = Step(self.current_call, snapshot.graph, node.name, op, earlier)
        result = self.repair(step, result)
        summary = None if op in UNINITIALIZED_OPS else summarize(result)
        arrival = operands[0].tag if op == "placeholder" else None
        if isinstance(arrival, Arrival):
            step.source = arrival.source
            step.arrive(summary, arrival.expected)
        elif op == "get_attr":
            step.source = f"the constant `{node.target}`"
            step.arrive(summary, Kinds.INF)
        elif summary is not None or _may_hold_numbers(result, op):
            self._judge(step, node, summary, result, args)
        return Value(result, self.add(step))

    def _judge(self, step: Step, node: Any, summary: Summary | None, result: Any, args: Sequence[Any]) -> None:
        literals = Kinds.of_literal([*node.args, *node.kwargs.values()])
        written_op = plain_op(node.meta.get("original_aten") or node.target)
        if written_op not in MOVING_OPS:  # A decomposition writes NaN where its op has no result.
            literals &= ~Kinds.NAN
        step.compute(summary, literals)
        if step.made:
            is_backward = self.current_call.watched.role is Role.BACKWARD
            step.reason = reasons.explain(step, written_op, literals, args, result) + reasons.context(
                node, step.op, written_op, is_backward
            )

    def observe_write(self, overwritten: Value, writer: Value) -> None:
        step = Step(self.current_call, writer.tag.graph, writer.tag.name, "copy", [overwritten.tag, writer.tag])
        step.key = (*step.key, "written")
        step.is_node = False
        step.compute(summarize(overwritten.data), Kinds.NONE)
        overwritten.tag = self.add(step)

    def repair(self, step: Step, result: Any) -> Any:
        if step.key not in self._repaired:
            return result
        return _finite(result, in_place=self.current_call.watched.role is Role.EAGER)


def plain_op(target: Any) -> str:
    """`mul` for `mul_`, `_foreach_mul`, `aten.mul.Tensor` and the like."""
    name = effects.op_name(target).strip("_")
    return name[len("foreach_") :] if name.startswith("foreach_") else name


def _may_hold_numbers(result: Any, op: str) -> bool:
    return op not in UNINITIALIZED_OPS and (result is UNKNOWN or isinstance(result, (torch.Tensor, tuple, list)))


def _finite(result: Any, in_place: bool) -> Any:
    """1 is safe to divide by, and to take the logarithm of. Autograd's saved copy sees only a repair in place."""
    if isinstance(result, (tuple, list)):
        return [_finite(part, in_place) for part in result]
    if isinstance(result, float) and Kinds.of_literal(result):
        return 1.0
    if not isinstance(result, torch.Tensor) or not result.is_floating_point():
        return result
    if in_place:
        result.data.nan_to_num_(1.0, 1.0, 1.0)
        return result
    return result.nan_to_num(1.0, 1.0, 1.0)
