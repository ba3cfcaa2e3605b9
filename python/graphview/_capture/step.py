"""Which compiles make up a training step, in the order of their calls.

A log shows that a function was compiled. It does not show whether it runs once, for each layer, or again in backward.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections import Counter
from typing import Any, Callable

from .._describe import context
from .._describe.records import without_unknown
from .guard import Guard
from .recorder import Recorder

# A program that calls more graphs than this between two backward passes is not in a training step.
_MOST_CALLS = 10_000
_MOST_DISTINCT_STEPS = 32


class StepLog:
    """A step is the calls up to a backward pass, and those that this pass makes to recompute checkpointed regions."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._pid = os.getpid()
        self._seen: Counter[Any] = Counter()
        self._start_step()

    def _start_step(self) -> None:
        self._calls: list[str] = []
        self._regions: dict[int, list[str]] = {}
        self._has_backward = False

    def note_call(self, compile_id: str) -> None:
        """This runs at each call of a graph, so it only appends to a list, unless a step has ended."""
        autograd_node = sys.modules["torch"]._C._current_autograd_node()
        if autograd_node is not None:
            self._regions.setdefault(autograd_node._sequence_nr(), []).append(compile_id)
            return
        if self._has_backward:
            self._guard.run(self._record_step)
        if len(self._calls) <= _MOST_CALLS:
            self._calls.append(compile_id)

    def note_backward(self, *_: Any) -> None:
        # AOTAutograd also runs a backward pass, to trace it.
        if context.compile_id() is None:
            self._has_backward = True

    def finish(self, recorder: Recorder) -> None:
        crashed_in_first_step = hasattr(sys, "last_value") and not self._seen
        if os.getpid() == self._pid and (self._has_backward or crashed_in_first_step):
            self._record_step(recorder)

    def _record_step(self, recorder: Recorder) -> None:
        calls, regions = tuple(self._calls), tuple(map(tuple, self._regions.values()))
        self._start_step()
        step = (calls, regions)
        is_one_too_many = step not in self._seen and len(self._seen) == _MOST_DISTINCT_STEPS
        if not 0 < len(calls) <= _MOST_CALLS or is_one_too_many:
            return
        self._seen[step] += 1
        # The first step may include calls that only warm up, so a step that comes again is recorded again.
        if self._seen[step] <= 2:
            fact = {"kind": "step", "rank": context.rank(), "pid": os.getpid()}
            details = {"calls": calls, "recomputed": regions, "is_repeated": self._seen[step] == 2}
            recorder.journal.append({"facts": [without_unknown({**fact, **details})]})


class _NotedFunction:
    """Stands for a compiled graph. Python looks `__call__` up before it calls, so no traceback has a frame of ours."""

    def __init__(self, function: Callable[..., Any], compile_id: str, log: StepLog) -> None:
        self.__wrapped__ = function
        self._compile_id = compile_id
        self._log = log

    @property
    def __call__(self) -> Callable[..., Any]:
        self._log.note_call(self._compile_id)
        return self.__wrapped__


def _record_sizes(recorder: Recorder, compile_id: str, shape_env: Any) -> None:
    """The value of each dynamic size in the call that was compiled."""
    known = getattr(shape_env, "backed_var_to_val", None)
    if known is None:
        known = shape_env.var_to_val
    values = {str(symbol): int(value) for symbol, value in known.items() if getattr(value, "is_Integer", False)}
    if values:
        fact = {"kind": "sizes", "compile_id": compile_id, "rank": context.rank(), "pid": os.getpid(), "values": values}
        recorder.journal.append({"facts": [without_unknown(fact)]})


def attach(guard: Guard, output_graph: Any) -> None:
    torch = sys.modules["torch"]
    # Fail now, and not in the program's call, if this torch lacks what `note_call` needs.
    torch._C._current_autograd_node()
    log = StepLog(guard)

    def note_calls(recorder: Recorder, _: None, graph: Any, name: str, function: Any) -> None:
        compile_id = context.compile_id()
        if name.startswith("__compiled_fn") and compile_id is not None:
            graph.global_scope[name] = _NotedFunction(function, compile_id, log)
            _record_sizes(recorder, compile_id, graph.shape_env)

    guard.after(output_graph.OutputGraph, "install_global_unsafe", note_calls)
    # Each backward pass starts with this call, which has returned by the time that the pass runs.
    guard.after(torch.autograd, "_make_grads", log.note_backward)
    atexit.register(guard.run, log.finish)
