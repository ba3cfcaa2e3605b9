"""Any of torch's graph objects as records."""

from __future__ import annotations

from typing import Any

from . import context, fx, sources, stages, torchscript
from .records import GraphRecord, without_unknown


def graph_records(obj: Any, first_number: int = 1) -> list[GraphRecord]:
    """`first_number` is the number that the first of these graphs will have in its file."""
    import torch.fx

    if isinstance(obj, torch.fx.Node):
        obj = obj.graph
    if isinstance(obj, torch.fx.Graph):
        return _fx_records(fx.parts("graph", obj, obj.owning_module), "fx", first_number)
    if isinstance(obj, torch.fx.GraphModule):
        kind = "dynamo" if hasattr(obj, "compile_subgraph_reason") else "fx"
        return _fx_records(fx.parts(type(obj).__name__, obj.graph, obj), kind, first_number)
    if isinstance(obj, _classes("torch.export", "ExportedProgram")):
        found = fx.parts("ExportedProgram", obj.graph, obj.graph_module)
        return _fx_records(found, "export", first_number, obj.graph_signature)
    if isinstance(obj, _classes("torch._C", "Graph")):
        return [_script_record("graph", obj)]
    if isinstance(obj, _classes("torch.jit", "ScriptModule") + _classes("torch._C", "ScriptFunction", "ScriptMethod")):
        return [_script_record(getattr(obj, "original_name", None) or obj.name, obj.inlined_graph)]
    lazy = stages.lazy_graph(obj)
    if lazy:
        name, module = lazy
        return _fx_records(fx.parts(name, module.graph, module), stages.kind_of(name), first_number)
    if isinstance(obj, torch.nn.Module):
        raise TypeError(
            f"graphview cannot read a {type(obj).__name__}, which has no graph yet: "
            'pass torch.export.export(model, args), or compile it with backend=graphview.backend("dump.json")'
        )
    raise TypeError(
        f"graphview cannot read a {type(obj).__name__}: pass a GraphModule, Graph, Node, ExportedProgram, "
        "TorchScript object, or the result of lazy_format_graph_code"
    )


def _classes(module: str, *names: str) -> tuple[Any, ...]:
    """The named classes that this torch has. Old versions lack export, and new ones lack TorchScript."""
    return tuple(filter(None, (context.loaded(module, name) for name in names)))


def _fx_records(parts: list[fx.Part], kind: str, first_number: int, signature: Any = None) -> list[GraphRecord]:
    records = [
        GraphRecord(
            name=part.name,
            kind=kind,
            compile_id=context.compile_id(),
            rank=context.rank(),
            parent=None if part.parent is None else first_number + part.parent,
            nodes=fx.node_records(part, signature),
        )
        for part in parts
    ]
    return [without_unknown(record) for record in records]


def _script_record(name: str, graph: Any) -> GraphRecord:
    nodes = torchscript.node_records(graph)
    return without_unknown(GraphRecord(name=name, kind="torchscript", rank=context.rank(), nodes=nodes))


def sources_of(graphs: list[GraphRecord]) -> dict[str, str]:
    return sources.read(sources.named_in(node for graph in graphs for node in graph["nodes"]))
