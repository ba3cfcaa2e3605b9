"""Compiled code against the graph that it was made from. Kernels cannot run in float64, so rounding is allowed for."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch

from . import blame, fakes
from .graphs import Mismatch
from .kernel_search import KernelSearch
from .recompiling import Recompiler
from .reference import Reference
from .report import Culprit, Incomparable, Report, one_line
from .running import results_of, run_compiled_on_copies
from .stage_graph import StageGraph


def check(
    report: Report,
    call: int,
    graph: StageGraph,
    compiled: Callable[[list[Any]], Any],
    recompiler: Recompiler | None,
    arguments: Sequence[Any],
) -> bool:
    if graph.inductor_only_call():
        raise Incomparable(f"only Inductor can run {graph.inductor_only_call()}")
    reference = Reference(graph, arguments)
    try:
        results = results_of(*run_compiled_on_copies(compiled, graph, arguments))
    except Exception:
        # Inductor asserts what a fake implementation has promised, so the program is about to crash.
        causes = fakes.broken_promises(graph, arguments, layout_matters=True)
        if not causes:
            raise
        report.mismatch("kernels", call, next(iter(causes.values())))
        return True
    mismatch = reference.first_mismatch(results)
    if reference.limit:
        report.not_compared("kernels", graph.journal, f"errors against exact results, since {reference.limit}")
    report.compared("kernels", graph.journal, "results to within rounding")
    if mismatch is None:
        return False
    culprit = _search(reference, recompiler, mismatch)
    if culprit is None:
        name = blame.result_name(graph, mismatch.slot)
        report.note(graph.journal, f"{name} differs from eager mode's, but every node is right to within rounding")
        return False
    report.mismatch("kernels", call, fakes.traced_back(culprit, graph, arguments, layout_matters=True))
    return True


def _search(reference: Reference, recompiler: Recompiler | None, mismatch: Mismatch) -> Culprit | None:
    if recompiler is None:
        return blame.at_the_end(reference.graph, mismatch, "compiling")
    try:
        with torch.no_grad():
            return KernelSearch(reference, recompiler, mismatch).culprit()
    except Exception as error:  # noqa: BLE001 - the mismatch stands, though its start is unknown
        return blame.at_the_end(reference.graph, mismatch, "compiling", (f"the search failed ({one_line(error)})",))
