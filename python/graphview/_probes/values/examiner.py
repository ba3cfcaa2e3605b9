"""Deciding, for each call of a graph, whether to run it again and what to report."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..._capture.guard import Unobserved
from .. import rehearsal
from ..probe import Probe
from ..statistics import is_readable
from . import blame, report, screen
from .call import Call, Exit, Role, Watched
from .origins import Origins
from .report import Report
from .rerun import Rerun
from .scaler import Scalers
from .screen import Counts
from .trace import Trace

# These bound the journal, and the time spent on replays, however long the program runs.
_MOST_FINDINGS_OF_A_GRAPH = 3
_MOST_FAILURES_OF_A_GRAPH = 3
_MOST_HARMLESS_RISES = 4


class Examiner:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._origins = Origins()
        self._scalers = Scalers(probe, self._publish)
        self._reported: set[tuple[Any, ...]] = set()
        self._noted: set[tuple[int, str]] = set()

    @property
    def step(self) -> int:
        return self._probe.step

    def admits(self, watched: Watched) -> bool:
        """Whether to watch the call that is about to start, which is counted if it is one of the program's."""
        if watched.is_stopped or Unobserved.is_active() or rehearsal.is_on() or _is_being_traced():
            return False
        watched.calls += 1
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            self._untested(watched, "calls in a CUDA graph that the program captures itself")
            return False
        return True

    def working(self, task: str, watched: Watched) -> _Working:
        return _Working(self._probe, task, watched)

    def examine(self, call: Call, outputs: Sequence[Any], written: dict[int, Any]) -> None:
        """Test what has left the graph: its outputs, and the inputs that it wrote to."""
        watched = call.watched
        leaving = {Exit(position): value for position, value in enumerate(outputs[: len(watched.output_names)])}
        leaving.update({Exit(position, is_input=True): value for position, value in written.items()})
        suspicious = screen.suspicious(leaving)
        masks = set() if watched.makes_gradients or not suspicious else screen.masks(suspicious)
        faults = {}
        for exit, tensor in suspicious.items():
            if exit not in masks:
                counts = screen.count(tensor, call.inputs[exit.position] if exit.is_input else None)
                is_known = counts.total <= watched.harmless_counts.get(exit, [0])[-1]
                if counts.is_alarming(watched.makes_gradients) and not is_known:
                    faults[exit] = counts
        if call.number == 1:
            self._note_unreadable(watched, leaving)
        self.judge(call, faults, masks - watched.mask_makers.keys())
        for exit, tensor in suspicious.items():
            if exit in masks and exit in watched.mask_makers:
                self._origins.note_maker(tensor, watched.mask_makers[exit])
            elif exit in watched.harmless_counts:
                self._origins.note_meant(tensor)

    def judge(self, call: Call, faults: dict[Exit, Counts], new_masks: set[Exit] | None = None) -> None:
        watched = call.watched
        is_first = call.number == 1
        if is_first:
            what = "gradients" if watched.makes_gradients else "outputs and changed inputs"
            self._probe.coverage(watched.traced.graph, tested=[f"the {what} of each call, for NaN and infinity"])
        is_consequence = bool(faults) and self._follows_from_a_finding(call)
        scale = self._scalers.scale() if faults and watched.makes_gradients else None
        is_new_fault = bool(faults) and not is_consequence and scale is None
        rerun = Rerun(call, self._origins)
        wants_values = is_first and watched.role is not Role.AUTOGRAD
        trace = self._trace(rerun) if wants_values or is_new_fault or new_masks else None
        found = self._investigate(rerun, trace, faults) if is_new_fault else None
        call.has_failed = is_consequence or found is not None
        if trace is not None:
            self._note_masks(watched, trace, new_masks or set())
        if trace is not None and wants_values and found is None:
            for values in report.node_values(trace, only=call):
                values.write(self._probe, failing=is_consequence)
        if found is not None:
            self._scalers.release()
            self._publish(found)
            self._count_finding(watched)
        elif scale is not None and not is_consequence:
            self._judge_scaled(call, faults, scale)

    def _follows_from_a_finding(self, call: Call) -> bool:
        if not self._reported:
            return False
        if call.forward is not None and (call.forward.has_failed or self._follows_from_a_finding(call.forward)):
            return True
        return screen.any_alarming(call.known_inputs(), call.watched.makes_gradients)

    def _judge_scaled(self, call: Call, faults: dict[Exit, Counts], scale: float) -> None:
        """An overflow that goes away without the scale is the scaler's own, and is never a finding."""
        if self._scalers.is_holding:
            self._scalers.release_if_hopeless(scale)
            return
        if scale > 1 and screen.any_alarming(call.known_inputs(), is_gradient=True):
            return
        rerun = Rerun(call, self._origins, loss_scale=scale if scale > 1 else None)
        trace = self._trace(rerun)
        if scale > 1 and (trace is None or not blame.wrong_exits(trace, faults, is_gradient=True)):
            return
        found = self._investigate(rerun, trace, faults)
        if found is not None:
            self._scalers.hold(found, scale)

    def _trace(self, rerun: Rerun) -> Trace | None:
        graph = rerun.call.watched.traced.graph
        trace = None
        with self._probe.guarded("running a graph node by node", graph):
            trace = rerun.trace()
        if trace is not None and trace.errors:
            self._probe.fail("running a graph node by node", trace.errors[0], graph)
        elif trace is not None and trace.skipped:
            self._untested(rerun.call.watched, f"the values of nodes from {report.skipped_nodes(trace)} on")
        return trace

    def _investigate(self, rerun: Rerun, trace: Trace | None, faults: dict[Exit, Counts]) -> Report | None:
        call = rerun.call
        if trace is not None:
            wrong = blame.wrong_exits(trace, faults, call.watched.makes_gradients)
            if wrong:
                with self._probe.guarded("finding the culprit", call.watched.traced.graph):
                    return report.of_culprit(call, trace, blame.path_of_culprit(rerun, trace, wrong), faults)
                trace = None
        for exit, counts in faults.items():
            if trace is None or not blame.is_harmless(trace.exits.get(exit), counts):
                return report.without_culprit(call, trace, exit, counts)
            self._tolerate(call.watched, exit, counts)
        return None

    def _tolerate(self, watched: Watched, exit: Exit, counts: Counts) -> None:
        earlier = watched.harmless_counts.setdefault(exit, [])
        name = watched.name_of(exit)
        if len(earlier) < _MOST_HARMLESS_RISES:
            earlier.append(counts.total)
            self._note(watched, f"{name} holds NaN or infinity that nothing computed, so only more of it is an alarm")
        else:
            earlier.append(math.inf)
            self._untested(
                watched, f"{name} after call {watched.calls}, since its harmless NaN or infinity kept rising"
            )

    def _publish(self, found: Report) -> None:
        if found.identity() not in self._reported:
            self._reported.add(found.identity())
            found.write(self._probe)

    def _count_finding(self, watched: Watched) -> None:
        watched.findings += 1
        if watched.findings == _MOST_FINDINGS_OF_A_GRAPH:
            watched.is_stopped = True
            self._untested(watched, f"calls after call {watched.calls}, since {watched.findings} had gone wrong")

    def _note_masks(self, watched: Watched, trace: Trace, exits: set[Exit]) -> None:
        for exit in sorted(exits):
            maker = watched.mask_makers[exit] = report.maker_of_mask(trace, exit)
            self._note(watched, f"{watched.name_of(exit)} holds -inf from {maker}, which is taken for a mask")

    def _note_unreadable(self, watched: Watched, leaving: dict[Exit, Any]) -> None:
        for exit, value in leaving.items():
            if screen.can_be_infinite(value) and not is_readable(value):
                self._untested(watched, f"{watched.name_of(exit)}, a {type(value).__name__} that cannot be read")

    def _note(self, watched: Watched, text: str) -> None:
        if self._is_new(watched, text):
            self._probe.coverage(watched.traced.graph, notes=[text])

    def _untested(self, watched: Watched, text: str) -> None:
        if self._is_new(watched, text):
            self._probe.coverage(watched.traced.graph, untested=[text])

    def _is_new(self, watched: Watched, text: str) -> bool:
        entry = (watched.traced.graph.number, text)
        is_new = entry not in self._noted
        self._noted.add(entry)
        return is_new


class _Working:
    """`Probe.guarded`, hidden from the program's dispatch modes. A graph that keeps failing is left alone."""

    def __init__(self, probe: Probe, task: str, watched: Watched) -> None:
        self._probe = probe
        self._watched = watched
        self._guarded = probe.guarded(task, watched.traced.graph)
        self._modes_paused: Any = None

    def __enter__(self) -> None:
        self._guarded.__enter__()
        if torch._C._len_torch_dispatch_stack():
            self._modes_paused = _disable_current_modes()
            self._modes_paused.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if self._modes_paused is not None:
            self._modes_paused.__exit__(None, None, None)
        if isinstance(error, Exception):
            self._watched.failures += 1
            if self._watched.failures == _MOST_FAILURES_OF_A_GRAPH:
                self._watched.is_stopped = True
                untested = f"calls after call {self._watched.calls}, since the probe kept failing"
                self._probe.coverage(self._watched.traced.graph, untested=[untested])
        return self._guarded.__exit__(kind, error, trace)


def _is_being_traced() -> bool:
    """Torch also calls compiled code while it traces, with tensors that hold no numbers."""
    keys = torch._C._TorchDispatchModeKey
    return any(torch._C._get_dispatch_mode(key) is not None for key in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL))
