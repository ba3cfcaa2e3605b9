"""FX graphs as records."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from . import parameters, stacks
from .expressions import expression, result_fields
from .records import NodeRecord


class Part(NamedTuple):
    """A graph, or one of its subgraphs."""

    name: str
    graph: Any
    module: Any
    parent: int | None  # An index into the list that `parts` returns.


def parts(name: str, graph: Any, module: Any) -> list[Part]:
    """A graph and its subgraphs, each after its parent."""
    found: list[Part] = []

    def visit(part: Part) -> None:
        index = len(found)
        found.append(part)
        for child_name, child in _subgraphs(part.module):
            if all(child.graph is not other.graph for other in found):
                visit(Part(child_name, child.graph, child, index))

    visit(Part(name, graph, module, None))
    return found


def _subgraphs(module: Any) -> Iterator[tuple[str, Any]]:
    import torch.fx

    for name, child in getattr(module, "_modules", {}).items():
        if isinstance(child, torch.fx.GraphModule):
            yield name, child
        else:
            yield from ((f"{name}.{path}", inner) for path, inner in _subgraphs(child))


def node_records(part: Part, signature: Any = None) -> list[NodeRecord]:
    import torch

    # Reading a shape would otherwise call the program's own `__torch_function__`.
    with torch._C.DisableTorchFunction():
        records = [_node_record(node, part.module) for node in part.graph.nodes]
    if signature is not None and part.parent is None:
        roles = parameters.of_signature(signature)
        for record in records:
            record.update(roles.get(record["name"], {}))
    return records


def _node_record(node: Any, module: Any) -> NodeRecord:
    meta = node.meta
    record: NodeRecord = {
        "name": node.name,
        "op": node.op,
        "target": target_text(node),
        "args": [expression(value) for value in node.args],
        "kwargs": {key: expression(value) for key, value in node.kwargs.items()},
        "inputs": [source.name for source in node.all_input_nodes],
    }
    if node.op == "output":
        return record
    record.update(result_fields(meta))
    stack = stacks.frames(meta.get("stack_trace") or "")
    if stack:
        record["stack"] = stack
    modules = stacks.modules(meta.get("nn_module_stack") or meta.get("fwd_nn_module_stack") or {})
    if modules:
        record["nn_module_stack"] = modules
    if isinstance(meta.get("seq_nr"), int) and meta["seq_nr"] >= 0:
        record["seq_nr"] = meta["seq_nr"]
    if node.op == "placeholder":
        record.update(parameters.of_dynamo_input(node))
    elif node.op == "get_attr":
        record.update(parameters.of_attribute(module, node.target))
    return record


def target_text(node: Any) -> str:
    try:
        return str(node._pretty_print_target(node.target))
    except Exception:  # noqa: BLE001 - torch cannot name every callable
        return str(getattr(node.target, "__name__", type(node.target).__name__))
