"""Any of torch's graph objects as a dump file."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from . import _context, _fx, _sources, _stages, _torchscript
from ._format import Record, encode, fragment, known


def dump(obj: object, path: str | os.PathLike[str]) -> None:
    """Write a graph to `path`, with its subgraphs and the source files that it names.

    `obj` is a GraphModule, Graph, Node, ExportedProgram, TorchScript module, function or graph, or what
    `lazy_format_graph_code` returns; anything else is a TypeError. The file is replaced in one step, so a
    viewer that watches it never reads half of it.
    """
    graphs = graph_records(obj)
    write(path, graphs, sources_of(graphs))


def graph_records(obj: Any, first_number: int = 1) -> list[Record]:
    """`first_number` is the number that the first of these graphs will have in its file."""
    import torch.fx

    if isinstance(obj, torch.fx.Node):
        obj = obj.graph
    if isinstance(obj, torch.fx.Graph):
        return _fx_records(_fx.parts("graph", obj, obj.owning_module), "fx", first_number)
    if isinstance(obj, torch.fx.GraphModule):
        kind = "dynamo" if hasattr(obj, "compile_subgraph_reason") else "fx"
        return _fx_records(_fx.parts(type(obj).__name__, obj.graph, obj), kind, first_number)
    if isinstance(obj, _classes("torch.export", "ExportedProgram")):
        found = _fx.parts("ExportedProgram", obj.graph, obj.graph_module)
        return _fx_records(found, "export", first_number, obj.graph_signature)
    if isinstance(obj, _classes("torch._C", "Graph")):
        return [_script_record("graph", obj)]
    if isinstance(obj, _classes("torch.jit", "ScriptModule") + _classes("torch._C", "ScriptFunction", "ScriptMethod")):
        return [_script_record(getattr(obj, "original_name", None) or obj.name, obj.inlined_graph)]
    lazy = _stages.lazy_graph(obj)
    if lazy:
        name, module = lazy
        return _fx_records(_fx.parts(name, module.graph, module), _stages.kind_of(name), first_number)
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
    """Those that this torch has: old ones lack export, and new ones TorchScript."""
    return tuple(filter(None, (_context.loaded(module, name) for name in names)))


def _fx_records(parts: list[_fx.Part], kind: str, first_number: int, signature: Any = None) -> list[Record]:
    return [
        known(
            name=part.name,
            kind=kind,
            compile_id=_context.compile_id(),
            rank=_context.rank(),
            parent=None if part.parent is None else first_number + part.parent,
            nodes=_fx.node_records(part, signature),
        )
        for part in parts
    ]


def _script_record(name: str, graph: Any) -> Record:
    return known(name=name, kind="torchscript", rank=_context.rank(), nodes=_torchscript.node_records(graph))


def sources_of(graphs: list[Record]) -> dict[str, str]:
    return _sources.read(_sources.named_in(node for graph in graphs for node in graph["nodes"]))


def write(path: str | os.PathLike[str], graphs: list[Record], sources: dict[str, str]) -> None:
    content = encode(fragment(graphs=graphs, sources=sources))
    folder, name = os.path.split(os.path.realpath(path))
    # Not `tempfile`, whose files only their owner may read.
    temporary = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(content)
        os.replace(temporary, os.path.join(folder, name))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
