"""From a result that is not finite back to the step that caused it."""

from __future__ import annotations

from typing import Any, Iterable

from .call import Exit
from .rerun import Rerun
from .screen import Counts
from .step import MOVING_OPS, Kinds, State, Step
from .trace import UNINITIALIZED_OPS, Trace

# Each trial runs the whole graph again. When they are used up, the earliest suspect that is left is blamed.
_MOST_SEARCHES = 4
_MOST_TRIALS = 8


def wrong_exits(trace: Trace, exits: Iterable[Exit], is_gradient: bool) -> dict[Exit, Step]:
    """Those of the exits that the replay finds harmed."""
    steps = {exit: trace.exits[exit] for exit in exits if exit in trace.exits}
    return {exit: step for exit, step in steps.items() if _is_wrong(step, is_gradient)}


def _is_wrong(step: Step, is_gradient: bool) -> bool:
    if step.state is not State.HARMFUL:
        return False
    has_only_minus_inf = step.kinds == Kinds.MINUS_INF
    return not has_only_minus_inf or is_gradient or (step.summary is not None and step.summary.finite == 0)


def is_harmless(step: Step | None, real: Counts) -> bool:
    """Whether the replay accounts for what the real result held, as a mask, a cache or memory that was never written."""
    if step is None:
        return False
    if step.state in (State.MASK, State.DORMANT) and step.summary is not None:
        is_covered = real.nan <= step.summary.nan and real.plus_inf <= step.summary.plus_inf
        if is_covered and real.minus_inf <= step.summary.minus_inf:
            return True
    return _holds_unwritten_memory(step)


def _holds_unwritten_memory(result: Step) -> bool:
    waiting = [result]
    seen = {result}
    while waiting:
        step = waiting.pop()
        if step.op in UNINITIALIZED_OPS:
            return True
        if step.op in MOVING_OPS:
            waiting.extend(operand for operand in step.operands if operand not in seen)
            seen.update(step.operands)
    return False


def routes(trace: Trace, ends: Iterable[Step]) -> dict[Step, Step | None]:
    """Each step whose NaNs or infinities lead to one of the ends, with the earliest step that takes them there."""
    next_step: dict[Step, Step | None] = dict.fromkeys(ends)
    for step in reversed(trace.steps):
        if step in next_step:
            next_step.update({operand: step for operand in step.operands if operand.kinds})
    return next_step


def path_of_culprit(rerun: Rerun, trace: Trace, wrong: dict[Exit, Step]) -> list[Step]:
    """The steps from the earliest suspect that is enough to spoil a result, to that result."""
    next_step = routes(trace, wrong.values())
    culprit = _culprit(rerun, trace, next_step, list(wrong))
    path = [culprit]
    while (following := next_step[path[-1]]) is not None:
        path.append(following)
    return path


def _culprit(rerun: Rerun, trace: Trace, on_route: dict[Step, Any], exits: list[Exit]) -> Step:
    is_gradient = rerun.call.watched.makes_gradients
    suspects = {step.key: step for step in reversed(trace.steps) if step.made and step in on_route}
    # A harmless suspect can hide a later one, whose operands it keeps from being finite.
    for _ in range(_MOST_SEARCHES):
        repaired = rerun.trace(suspects.keys())
        still_wrong = routes(repaired, wrong_exits(repaired, exits, is_gradient).values())
        hidden = {step.key: step for step in still_wrong if step.made and step.key not in suspects}
        if not hidden:
            break
        suspects.update(hidden)
    # What only a repair brought about is not on the route of the real values.
    candidates = [step for step in trace.steps if step in on_route and step.key in suspects]
    culprit = candidates[0]
    for trial, candidate in enumerate(candidates):
        culprit = candidate
        if trial in (len(candidates) - 1, _MOST_TRIALS):
            break
        if wrong_exits(rerun.trace(suspects.keys() - {candidate.key}), exits, is_gradient):
            break
    if not culprit.made:
        culprit.made = suspects[culprit.key].made
        culprit.reason = suspects[culprit.key].reason
    return culprit
