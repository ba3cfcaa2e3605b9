"""A trace and its culprit as records for the journal. These hold no tensor, so they can wait."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from ..._describe.records import Finding, Operand, Stats
from ..graph import JournalGraph
from ..probe import Probe
from . import blame
from .call import Call, Exit, Role
from .screen import Counts
from .step import Kinds, State, Step
from .trace import Trace

_MOST_NAMES = 3


class NodeValues(NamedTuple):
    """The statistics of a graph's nodes in one call."""

    graph: JournalGraph
    call: int
    step: int
    nodes: dict[str, Stats]

    def write(self, probe: Probe, failing: bool) -> None:
        probe.fact("values", self.graph, call=self.call, step=self.step, failing=failing, nodes=self.nodes)


class Report(NamedTuple):
    kind: str
    graph: JournalGraph
    node: str
    reason: str
    details: Finding
    values: list[NodeValues]

    def identity(self) -> tuple[Any, ...]:
        """The same for one fault in each recompile of its code."""
        record = self.graph.nodes[self.node]
        return self.kind, record["target"], place_of(self.graph, self.node) or self.node

    def write(self, probe: Probe) -> None:
        for values in self.values:
            values.write(probe, failing=True)
        probe.finding(self.kind, self.graph, self.node, self.reason, self.details)


def node_values(trace: Trace, only: Call | None = None) -> list[NodeValues]:
    graphs: dict[JournalGraph, NodeValues] = {}
    for step in trace.steps:
        if step.is_node and step.summary is not None and only in (None, step.call):
            nodes = graphs.setdefault(step.graph, NodeValues(step.graph, step.call.number, step.call.step, {})).nodes
            # Of a subgraph that runs several times, the first run that is not finite tells the most.
            earlier = nodes.get(step.name)
            if earlier is None or (step.kinds and not earlier["nan"] and not earlier["inf"]):
                nodes[step.name] = _rounded(step.summary.stats())
    return list(graphs.values())


def of_culprit(call: Call, trace: Trace, path: list[Step], faults: dict[Exit, Counts]) -> Report:
    culprit = path[0]
    # An input has no line of its own, so its first reader stands for it.
    path = path[next(index for index, step in enumerate(path) if not step.is_arrival) :]
    shown = path[0]
    exit = next(exit for exit in faults if trace.exits.get(exit) is path[-1])
    details = _details(shown.call)
    details["operands"] = [_operand(step, shown) for step in shown.operands if step.summary is not None]
    details["result"] = _rounded(shown.summary.stats()) if shown.summary else None
    details["path"] = list(dict.fromkeys(step.name for step in path if step.graph is shown.graph))
    details["notes"] = [*_story(culprit, path, trace), f"It reaches {call.watched.name_of(exit)}."]
    details["notes"] += _doubts(call, trace, path[-1], faults[exit])
    reason = f"came in with {culprit.source}" if culprit.is_arrival else culprit.reason
    if culprit.is_arrival and culprit.call.watched.makes_gradients:
        reason += ", from code that ran after this graph"
    kind = "nan" if culprit.made & Kinds.NAN else "inf"
    return Report(kind, shown.graph, shown.name, reason, details, node_values(trace))


def without_culprit(call: Call, trace: Trace | None, exit: Exit, real: Counts) -> Report:
    """The real result is not finite, and the replay does not show why. The finding stands where it left the graph."""
    watched = call.watched
    nodes = watched.traced.placeholders() if exit.is_input else watched.traced.outputs()
    last_node = list(watched.traced.graph.nodes)[-1]
    node = last_node if watched.role is Role.AUTOGRAD else getattr(nodes[exit.position], "name", last_node)
    details = _details(call)
    details["path"] = [node]
    details["notes"] = _doubts(call, trace, None, real) if trace else []
    step = trace.exits.get(exit) if trace else None
    if trace is None or step is None or (step.summary is None and trace.skipped):
        why = "and the node that made it is not known, since not all of the graph could be run again"
    elif watched.has_kernels:
        details["stage"] = "kernels"
        why = "but not when the graph is run node by node: suspect a pass or a kernel, and try --check"
    else:
        why = "but not when the graph is run again"
    reason = f"appears in {watched.name_of(exit)}, {why}"
    values = node_values(trace) if trace else []
    return Report("nan" if real.nan else "inf", watched.traced.graph, node, reason, details, values)


def maker_of_mask(trace: Trace, exit: Exit) -> str:
    end = trace.exits.get(exit)
    on_route = blame.routes(trace, [end] if end and end.kinds else [])
    first = next((step for step in trace.steps if step in on_route), None)
    return "the compiled code" if first is None else first.source or _describe(first)


def skipped_nodes(trace: Trace) -> str:
    listed = [f"{name} ({why})" for name, why in trace.skipped.items()]
    more = f" and {len(listed) - _MOST_NAMES} more" if len(listed) > _MOST_NAMES else ""
    return ", ".join(listed[:_MOST_NAMES]) + more


def place_of(graph: JournalGraph, node: str) -> str:
    stack = graph.nodes[node].get("stack")
    return f"{os.path.basename(stack[-1]['file'])}:{stack[-1]['line']}" if stack else ""


def _details(call: Call) -> Finding:
    stage = "dynamo" if call.watched.role in (Role.EAGER, Role.AUTOGRAD) else "aot"
    # Under `eager` a gradient is shown on the forward graph, so it has the number of that graph's call.
    number = call.forward.number if call.forward and call.watched.role is Role.AUTOGRAD else call.number
    return Finding(call=number, step=call.step, stage=stage, time=call.time)


def _operand(step: Step, user: Step) -> Operand:
    assert step.summary is not None
    is_gradient = user.op == "gradient" and step.call is user.call
    operand = Operand(name=step.name, **_rounded(step.summary.stats()))
    if step.source or is_gradient:
        operand["source"] = step.source or f"the gradient from {step.name}"
    return operand


def _story(culprit: Step, path: list[Step], trace: Trace) -> list[str]:
    notes = []
    masks = [operand for operand in culprit.operands if operand.state is State.MASK]
    if masks:
        on_route = blame.routes(trace, masks)
        first = next(step for step in trace.steps if step in on_route)
        notes.append(f"The infinity came from {first.source or _describe(first)}.")
    if path[0].call is not path[-1].call:
        notes.append("The forward pass hides it, and saves it for the backward pass.")
    spoiled = next((step for step in path if step.kinds & Kinds.NAN), None)
    if spoiled is not None and spoiled is not path[0] and not culprit.made & Kinds.NAN:
        notes.append(f"It becomes NaN at {_describe(spoiled)}.")
    return notes


def _doubts(call: Call, trace: Trace, end: Step | None, real: Counts) -> list[str]:
    notes = []
    if trace.skipped:
        notes.append(f"Not run again, with all that depends on them: {skipped_nodes(trace)}.")
    stale = call.forward.names_of_stale_inputs() if call.forward else []
    if stale:
        notes.append(f"The program changed {', '.join(stale[:_MOST_NAMES])} after the forward pass, before the replay.")
    if end is not None and end.summary is not None and call.watched.role is not Role.AUTOGRAD:
        replayed = (end.summary.nan, end.summary.plus_inf + end.summary.minus_inf)
        seen = (real.nan, real.plus_inf + real.minus_inf)
        if replayed == seen:
            notes.append("The replay matched the real result, with {} NaN and {} infinite.".format(*seen))
        else:
            counts = "The replay has {} NaN and {} infinite there, and the real result {} and {}".format(
                *replayed, *seen
            )
            notes.append(counts + (": fused kernels round less often." if call.watched.has_kernels else "."))
    return notes


def _describe(step: Step) -> str:
    place = place_of(step.graph, step.name)
    return f"node {step.name} ({place})" if place else f"node {step.name}"


def _rounded(stats: Stats) -> Stats:
    """Seven digits are as many as float32 has, and halve the size of the journal's line."""

    def shorten(number: float | None) -> float | None:
        return None if number is None else float(f"{number:.7g}")

    stats["min"] = shorten(stats["min"])
    stats["max"] = shorten(stats["max"])
    stats["mean"] = shorten(stats["mean"])
    return stats
