"""Running a graph in place of its compiled code, while torch's own wrappers around that code run as usual."""

from __future__ import annotations

import threading
from typing import Any, Callable, Sequence

from .stage_graph import StageGraph


class _StandIns(threading.local):
    # Each gets the graph and the arguments of a call, and returns the outputs.
    for_region: Callable[[StageGraph, Sequence[Any]], Any] | None = None
    for_lowered: Callable[[StageGraph, Sequence[Any]], Any] | None = None


stand_ins = _StandIns()
