"""A graph before Inductor's post-grad passes against the graph after them."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from . import blame, graphs
from .inputs import Copies
from .report import Culprit, Report
from .running import Slot, run_on_copies
from .stage_graph import StageGraph
from .tracing import Trace, TracedValue


def check(report: Report, call: int, before: StageGraph, after: StageGraph, arguments: Sequence[Any]) -> bool:
    run_before = functools.partial(run_on_copies, before, arguments)
    run_after = functools.partial(run_on_copies, after, arguments)
    comparison = graphs.compare(run_before, run_after, before.coarsest_epsilon(), after.coarsest_epsilon)
    report.compared("post_grad", after.journal, call, f"results {comparison.method}")
    if comparison.limit:
        report.not_compared("post_grad", after.journal, f"small differences, since {comparison.limit}")
    if comparison.mismatch:
        report.mismatch("post_grad", call, _culprit(before, after, arguments, comparison, comparison.mismatch))
    return comparison.mismatch is not None


def _culprit(
    before: StageGraph,
    after: StageGraph,
    arguments: Sequence[Any],
    comparison: graphs.Comparison,
    mismatch: graphs.Mismatch,
) -> Culprit:
    earlier = Trace()
    run_on_copies(before, arguments, comparison.precision, earlier.visit)
    trace = Trace()
    results = run_on_copies(after, arguments, comparison.precision, trace.visit)
    copies = Copies([results.get(Slot("input", position)) for position in range(len(arguments))], {})
    ends = blame.values_behind(mismatch.slot, after, trace, copies)
    known = earlier.known(comparison.fingerprint_tolerance)
    originals = after.namesakes_in(before)

    def is_right(value: TracedValue) -> bool:
        # A node that the passes have kept must keep its own value, not just have one that some node had.
        namesake = earlier.of_node.get(originals.get(value.node))
        return known.has(value) if namesake is None else value.equals(namesake, comparison.fingerprint_tolerance)

    way = trace.departure(ends, is_right)
    if not way:
        return blame.at_the_end(after, mismatch, "the post-grad passes", _dropped(before, after))
    way, original = _with_original(way, before, originals, mismatch.slot)
    expected = earlier.of_node[original].statistics if original in earlier.of_node else None
    culprit = blame.along(after, way, "a post-grad pass changes its result", mismatch, expected, way[0].statistics)
    if original is None:
        return culprit
    old = before.journal_of(original).nodes[original.name]
    if _call_text(original) != _call_text(way[0].node):
        change = f"before the passes it was {_call_text(original)}, and now it is {_call_text(way[0].node)}"
        culprit = culprit._replace(notes=[change, *culprit.notes])
    return culprit._replace(replaces=old)


def _with_original(
    way: list[TracedValue], before: StageGraph, originals: dict[Any, Any], slot: Slot
) -> tuple[list[TracedValue], Any]:
    """The way from the node that has a counterpart before the passes, and that counterpart.

    A pass may replace one node with several. Only the last of them should have the old node's value.
    """
    kept = next((index for index, value in enumerate(way) if value.node in originals), None)
    if kept == 0:
        return way, originals[way[0].node]
    if kept is None:
        return (way[-1:], blame.node_of(before, slot)) if slot.role == "output" else (way, None)
    user = way[kept].node
    new_operands = user.all_input_nodes
    old_operands = originals[user].all_input_nodes
    if len(new_operands) == len(old_operands) and way[kept - 1].node in new_operands:
        replaced = old_operands[new_operands.index(way[kept - 1].node)]
        # If it is still there, the pass has put new nodes between it and its user.
        return (way if replaced in originals.values() else way[kept - 1 :]), replaced
    return way[kept:], originals[user]


def _dropped(before: StageGraph, after: StageGraph) -> tuple[str, ...]:
    names = [name for name in before.nodes if name not in after.nodes]
    return (f"the passes have removed {', '.join(names[-5:])}",) if names else ()


def _call_text(node: Any) -> str:
    arguments = [*map(str, node.args), *(f"{key}={value}" for key, value in node.kwargs.items())]
    return f"`{getattr(node.target, '__name__', node.target)}({', '.join(arguments)})`"
