"""What a failed export leaves behind: the graph as far as it got, and the line that made a dynamic size constant."""

from __future__ import annotations

import re
import sys
import traceback
from types import SimpleNamespace
from typing import Any

from .._describe.context import loaded
from .._describe.records import Frame
from .recorder import Recorder

_REMEMBERED_SIZES = 256
# By the constant, which is all that torch's error says of the symbol.
_stacks_that_fixed: dict[int, list[Frame]] = {}


def note_fixed_size(value: int) -> None:
    # Dynamo only pretends to run the user's code, and keeps that stack itself.
    traced = loaded("torch._guards", "TracingContext").extract_stack()
    places = [(summary.filename, summary.lineno) for summary in traced]
    if not places:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())][::-1]
    _stacks_that_fixed.pop(value, None)
    _stacks_that_fixed[value] = [{"file": file, "line": line} for file, line in places]
    if len(_stacks_that_fixed) > _REMEMBERED_SIZES:
        del _stacks_that_fixed[next(iter(_stacks_that_fixed))]


def stack_that_fixed_size(error: BaseException) -> list[Frame]:
    """Nothing if the error is about something else, or has that stack already."""
    message = str(error)
    constant = re.search(r"be a constant \((\d+)\)", message)
    return _stacks_that_fixed.get(int(constant[1]), []) if constant and "User stack" not in message else []


def record_partial_graph(recorder: Recorder, error: BaseException) -> None:
    graphs = [_graph_being_traced(frame) for frame, _ in traceback.walk_tb(error.__traceback__)]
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
