"""What a failed export leaves behind: the graph as far as it got, and the line that made a dynamic size constant."""

from __future__ import annotations

import re
import sys
import traceback
from types import SimpleNamespace
from typing import Any, TypeVar

from .._describe.context import loaded
from .._describe.records import Frame
from .recorder import Recorder

_REMEMBERED_SIZES = 256
# By the constant, which is all that torch's error says of the symbol.
_stacks_that_fixed: dict[int, list[Frame]] = {}
_stacks_that_bounded: dict[int, list[Frame]] = {}
# By the numbers in a guard such as `n % 4 == 0` or `n != 7`, which the error spells in another way than the record.
_stacks_that_excluded: dict[tuple[str, ...], list[Frame]] = {}
_Key = TypeVar("_Key")
# One that stands alone, and is no index and no part of a name.
_NUMBER = re.compile(r"(?<![\w\[])\d+\b")


def note_fixed_size(value: int) -> None:
    _remember(_stacks_that_fixed, value)


def note_constraint(expression: str) -> None:
    """The error restates `s0 > 4` as the range that it leaves, so the numbers on both sides of the bound count."""
    if re.search("[<>]", expression):
        for number in map(int, _NUMBER.findall(expression)):
            _remember(_stacks_that_bounded, number - 1, number, number + 1)
    elif re.search(r"\b(Mod|Ne)\(", expression):
        _remember(_stacks_that_excluded, tuple(_NUMBER.findall(expression)))


def _remember(stacks: dict[_Key, list[Frame]], *keys: _Key) -> None:
    # Dynamo only pretends to run the user's code, and keeps that stack itself.
    traced = loaded("torch._guards", "TracingContext").extract_stack()
    places = [(summary.filename, summary.lineno) for summary in traced]
    if not places:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())][::-1]
    stack: list[Frame] = [{"file": file, "line": line} for file, line in places]
    for key in keys:
        stacks.pop(key, None)
        stacks[key] = stack
    while len(stacks) > _REMEMBERED_SIZES:
        del stacks[next(iter(stacks))]


def stack_that_fixed_size(error: BaseException) -> list[Frame]:
    """Or that narrowed its range. Nothing if the error is about something else, or has that stack already."""
    message = str(error)
    if "User stack" in message:
        return []
    constant = re.search(r"be a constant \((\d+)\)", message)
    if constant:
        return _stacks_that_fixed.get(int(constant[1]), [])
    violated = re.search(r"satisfy the generated guard (.*)", message)
    if not violated:
        return []
    numbers = _NUMBER.findall(violated[1])
    if "<" not in violated[1]:
        return _stacks_that_excluded.get(tuple(numbers), []) if numbers else []
    bounds = set(map(int, numbers))
    return next((stack for number, stack in reversed(_stacks_that_bounded.items()) if number in bounds), [])


def record_partial_graph(recorder: Recorder, error: BaseException) -> None:
    graphs = [_graph_being_traced(frame) for frame, _ in traceback.walk_tb(error.__traceback__)]
    # A strict export drops its traceback, and leaves Dynamo's work on the error.
    output = getattr(getattr(error, "_torch_dynamo_tracer_output", None), "output_graph_for_cleanup", None)
    graphs.append(getattr(output, "graph", None))
    graph = next((graph for graph in graphs if graph is not None), None)
    if graph is not None and any(node.op != "placeholder" for node in graph.nodes):
        recorder.graph("partial graph of a failed export", "fx", SimpleNamespace(graph=graph))


def _graph_being_traced(frame: Any) -> Any:
    where = (frame.f_globals.get("__name__"), frame.f_code.co_name)
    if where == ("torch.fx._symbolic_trace", "trace"):
        return getattr(frame.f_locals["self"], "graph", None)
    if where == ("torch._dynamo.symbolic_convert", "run"):
        return frame.f_locals["self"].output.graph
    return None
