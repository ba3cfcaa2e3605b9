"""Every place where the capture attaches to torch."""

from __future__ import annotations

import functools
import json
import os
import sys
from typing import Any, Callable

from . import _errors, _logs, _stages
from ._guard import Guard
from ._recorder import Recorder


def install(folder: str) -> dict[str, Callable[[Any], None]]:
    """Start capturing into `folder`. Returns, by module name, what to call once that module has been imported."""
    guard = Guard(folder)
    _errors.watch_uncaught(guard)
    hooks = _Hooks(guard)
    patches = {
        "torch._logging._internal": hooks.patch_logging,
        "torch.fx.graph_module": hooks.patch_graph_module,
        "torch.export.exported_program": hooks.patch_export,
        "torch._dynamo.convert_frame": hooks.patch_compile_errors,
        "torch._dynamo.guards": hooks.patch_recompiles,
        "torch._dynamo.trace_rules": hooks.hide_from_dynamo,
        "torch._dynamo.skipfiles": hooks.hide_from_dynamo,
        "torch._inductor.codecache": hooks.patch_cache,
        "torch._functorch._aot_autograd.autograd_cache": hooks.patch_cache,
        "torch._inductor.debug": hooks.patch_provenance,
    }
    guarded: dict[str, Callable[[Any], None]] = {
        name: functools.partial(guard.run, patch) for name, patch in patches.items()
    }
    for name in guarded.keys() & sys.modules.keys():
        guarded[name](sys.modules[name])
    return guarded


class _Hooks:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def patch_logging(self, _: Recorder, module: Any) -> None:
        def listen(_: Recorder, logger: Any, *__: Any) -> None:
            _logs.listen_to_artifact(self._guard, logger)

        # Torch makes a LazyString for the graph of each stage, whether or not anything will print it.
        self._guard.after(module.LazyString, "__init__", _record_lazy_graph)
        self._guard.after(module, "getArtifactLogger", listen)

    def patch_graph_module(self, _: Recorder, module: Any) -> None:
        self._guard.after(module.GraphModule, "recompile", _record_generated_code)
        self._guard.after(module._WrappedCall, "_generate_error_message", _errors.note_generated_frame)

    def patch_export(self, _: Recorder, module: Any) -> None:
        self._guard.after(module.ExportedProgram, "__init__", _record_exported_program)

    def patch_compile_errors(self, _: Recorder, module: Any) -> None:
        self._guard.after(module, "exception_handler", _errors.record_compile_error)
        _logs.listen_for_recompile_limit(self._guard, module.log)

    def patch_recompiles(self, _: Recorder, module: Any) -> None:
        # This decides only whether the message is composed; its logger still decides whether it is shown.
        if hasattr(module, "is_recompiles_enabled"):
            module.is_recompiles_enabled = lambda: True

    def hide_from_dynamo(self, _: Recorder, module: Any) -> None:
        """A hook that runs below a compiled function must not be compiled as if it were the user's code."""
        if hasattr(module, "SKIP_DIRS"):
            module.SKIP_DIRS.append(os.path.dirname(os.path.dirname(__file__)) + os.sep)
            module._recompile_re()

    def patch_cache(self, _: Recorder, module: Any) -> None:
        if hasattr(module, "log"):
            _logs.listen_for_cache_hits(self._guard, module.log)

    def patch_provenance(self, _: Recorder, module: Any) -> None:
        if hasattr(module, "dump_inductor_provenance_info"):
            self._guard.after(module, "dump_inductor_provenance_info", _record_provenance)


def _record_lazy_graph(recorder: Recorder, _: None, lazy: Any, *__: Any) -> None:
    found = _stages.lazy_graph(lazy)
    if found and not _stages.is_inside_a_pass(found[0]):
        name, module = found
        recorder.graph(name, _stages.kind_of(name), module)


def _record_generated_code(recorder: Recorder, _: Any, module: Any) -> None:
    recorder.generated_code(module)


def _record_exported_program(recorder: Recorder, _: None, program: Any, *__: Any) -> None:
    recorder.graph("ExportedProgram", "export", program.graph_module, program.graph_signature)


def _record_provenance(recorder: Recorder, mappings: Any, *_: Any) -> None:
    if isinstance(mappings, dict) and mappings:
        recorder.document("inductor_provenance_tracking_node_mappings", json.dumps(mappings))
