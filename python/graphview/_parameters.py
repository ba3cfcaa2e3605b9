"""Which placeholders and attributes are parameters or buffers, and their paths in the user's model."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from ._format import Record
from ._stacks import plain_path


def of_dynamo_input(node: Any) -> Record:
    """`{"parameter": path}`, `{"buffer": path}` or nothing, for a placeholder."""
    import torch

    source = _source_text(getattr(node.meta.get("grapharg"), "source", None) or getattr(node, "_dynamo_source", None))
    path = plain_path(source) if source.startswith(("L[", "G[", "getattr(")) else ""
    value = node.meta.get("example_value")
    if not path or not isinstance(value, torch.Tensor):  # the size of a parameter is an input too
        return {}
    if "._buffers[" in source:
        return {"buffer": path}
    return {"parameter": path} if "._parameters[" in source or isinstance(value, torch.nn.Parameter) else {}


def of_attribute(module: Any, target: str) -> Record:
    """The same, for the target of a `get_attr`."""
    owner_path, _, name = target.rpartition(".")
    owner = attribute(module, owner_path)
    for role, table in (("parameter", "_parameters"), ("buffer", "_buffers")):
        if name in getattr(owner, table, ()):
            path = _original_path(module, target)
            return {role: path} if path else {}
    return {}


def of_signature(signature: Any) -> dict[str, Record]:
    """The same, by placeholder name, from an ExportedProgram's graph signature."""
    return {
        **{name: {"parameter": path} for name, path in signature.inputs_to_parameters.items()},
        **{name: {"buffer": path} for name, path in signature.inputs_to_buffers.items()},
    }


def held_by(module: Any) -> list[Record]:
    """The same, for each tensor that AOTAutograd lifts out of a module, in the order that it does."""
    held = [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    return [of_attribute(module, target) for target, _ in held]


def attribute(module: Any, path: str) -> Any:
    for name in filter(None, path.split(".")):
        module = getattr(module, name, None)
    return module


def _original_path(module: Any, target: str) -> str:
    """Dynamo flattens `layers.0.norm` to `L__self___layers_0_norm`; other tracers keep the path."""
    if not hasattr(module, "compile_subgraph_reason"):
        return "" if target.startswith(("_tensor_constant", "_param_constant", "_frozen_param")) else target
    return plain_path(_source_text(_dynamo_sources(module).get(target)))


def _dynamo_sources(module: Any) -> dict[str, Any]:
    sources = getattr(module, "_param_name_to_source", None)
    # Dynamo prints a graph before it hands this table to the module.
    frame: FrameType | None = sys._getframe()
    while sources is None and frame is not None:
        if frame.f_code.co_name == "compile_and_call_fx_graph":
            sources = frame.f_locals["self"].param_name_to_source
        frame = frame.f_back
    return sources or {}


def _source_text(source: Any) -> str:
    try:
        return str(source.name() if callable(source.name) else source.name)
    except (AttributeError, NotImplementedError):
        return ""
