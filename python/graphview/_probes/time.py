"""`run --time`: profiles a few steps once compiling has settled, and keeps the trace in the capture."""

from __future__ import annotations

import atexit
import os
import threading
from typing import Any, Callable

from .._describe.context import loaded
from .probe import Probe
from .profiling import Profiling

_STEPS = 5
# A program that keeps compiling is profiled as it is, after this many fresh starts.
_MOST_RESTARTS = 5


def start(probe: Probe) -> None:
    timer = _Timer(probe)
    probe.on_import("torch._inductor.config", _show_kernels)
    probe.on_import("torch._functorch.config", _show_graphs)
    probe.on_import("torch._dynamo.output_graph", timer.watch_compiles)
    probe.on_import("torch.autograd.profiler", timer.watch_other_profilers)
    probe.on_step(timer.after_optimizer_step)
    atexit.register(timer.at_exit)


def _show_kernels(config: Any) -> None:
    # Without this, C++ kernels are missing from a trace.
    config.cpp.enable_kernel_profile = True
    # Code from the cache comes without the graph whose nodes it computes.
    config.fx_graph_cache = False


def _show_graphs(config: Any) -> None:
    if hasattr(config, "enable_autograd_cache"):
        config.enable_autograd_cache = False


class _Timer:
    """A step ends with the optimizer's. Until there is one, a step ends whenever a compiled graph runs again."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._pid = os.getpid()
        self._profiling: Profiling | None = None
        self._has_compiled = False
        self._compiled_in_this_step = False
        self._graphs_of_this_step: set[object] = set()
        self._optimizer: int | None = None
        self._restarts = 0
        self._is_done = False
        self._other_profiler_runs = False
        self._gave_way = False

    def watch_compiles(self, module: Any) -> None:
        def compile_and_watch(compile_graph: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            compiled = compile_graph(*args, **kwargs)
            self._has_compiled = self._compiled_in_this_step = True

            def run(*inputs: Any, **named: Any) -> Any:
                if self._optimizer is None and not self._is_done:
                    with self._probe.guarded("following a compiled call"):
                        self._before_call(run)
                return compiled(*inputs, **named)

            if hasattr(compiled, "_boxed_call"):
                vars(run)["_boxed_call"] = compiled._boxed_call
            return run

        self._probe.wrap(module.OutputGraph, "call_user_compiler", compile_and_watch)

    def watch_other_profilers(self, module: Any) -> None:
        """Only one profiler can run at a time, and the program's own comes first."""

        def give_way(begin: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if not Profiling.is_switching:
                with self._probe.guarded("giving way to the program's profiler"):
                    self._other_profiler_runs = True
                    self._gave_way = True
                    self._finish()
            return begin(*args, **kwargs)

        def take_over(end: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            self._other_profiler_runs = False
            return end(*args, **kwargs)

        for owner, begin in (
            (module.profile, "_prepare_trace"),
            (module.emit_nvtx, "__enter__"),
            (module.emit_itt, "__enter__"),
        ):
            self._probe.wrap(owner, begin, give_way)
            self._probe.wrap(owner, "__exit__", take_over)

    def after_optimizer_step(self, optimizer: Any) -> None:
        if not self._has_compiled:
            return
        if self._optimizer is None:
            # What ran before may have been an evaluation, or a part of a step.
            self._optimizer = id(optimizer)
            self._is_done = False
            self._compiled_in_this_step = True
            self._discard()
        # Of several optimizers, the first marks the steps.
        if self._optimizer == id(optimizer) and not self._is_done:
            self._end_step()

    def at_exit(self) -> None:
        if os.getpid() != self._pid or not self._has_compiled:
            return
        with self._probe.guarded("ending the profile"):
            if self._profiling is not None and self._optimizer is None:
                self._profiling.mark_step()
            self._finish()
            if not self._is_done:
                self._probe.say(f"--time: nothing was profiled, as {self._excuse()}")

    def _excuse(self) -> str:
        if self._gave_way:
            return "the program has a profiler of its own; give its trace to `graphview time`, beside the capture"
        return "the program ended too soon; it must run three steps in a row with no compile after the first"

    def _before_call(self, graph: object) -> None:
        if graph in self._graphs_of_this_step or not self._graphs_of_this_step:
            self._graphs_of_this_step.clear()
            self._end_step()
        self._graphs_of_this_step.add(graph)

    def _end_step(self) -> None:
        has_settled = not self._compiled_in_this_step or self._restarts >= _MOST_RESTARTS
        self._compiled_in_this_step = False
        if self._profiling is None:
            if has_settled:
                self._begin()
        elif not self._owns(self._profiling):
            return
        elif not has_settled:
            self._restarts += 1
            self._discard()
        else:
            self._profiling.mark_step()
            if self._profiling.steps == _STEPS:
                self._finish()

    def _begin(self) -> None:
        if self._other_profiler_runs or loaded("torch.autograd", "_profiler_enabled")():
            return
        # If the profiler cannot start, it is not tried again.
        self._is_done = True
        self._profiling = Profiling()
        self._is_done = False
        self._pid = os.getpid()
        # A compiled call is already under way, and the trace would lack its start.
        if self._optimizer is not None:
            self._profiling.mark_step()

    def _owns(self, profiling: Profiling) -> bool:
        return os.getpid() == self._pid and threading.get_ident() == profiling.thread

    def _discard(self) -> Profiling | None:
        profiling, self._profiling = self._profiling, None
        if profiling is None or not self._owns(profiling):
            return None
        profiling.stop()
        return profiling

    def _finish(self) -> None:
        profiling = self._discard()
        if profiling is None or profiling.steps == 0:
            return
        self._is_done = True
        self._probe.fact("trace", None, step=self._probe.step, traceEvents=profiling.events())
        self._probe.say(f"--time: profiled {profiling.steps} step{'' if profiling.steps == 1 else 's'}")
