"""TorchScript graphs as flat records, in the order that they print."""

from __future__ import annotations

import re
from itertools import count
from typing import Any, Iterator

from .expressions import dtype_name, expression
from .records import NodeRecord, without_unknown

_LOCATION = re.compile(r'.* # ([^"]+):(\d+):\d+$')


def node_records(graph: Any) -> list[NodeRecord]:
    records = list(_block_records(graph, 0))
    taken = {name for record in records for name in record.get("outputs", [record["name"]])}
    for record in records:
        if not record["name"]:
            stem = record["target"].rpartition("::")[2].lower()
            candidates = (f"{stem}_{number}" if number else stem for number in count())
            record["name"] = next(name for name in candidates if name not in taken)
            taken.add(record["name"])
    return records


def _block_records(block: Any, depth: int) -> Iterator[NodeRecord]:
    """A node without a result has an empty name, for the caller to fill."""
    for value in block.inputs():
        name = value.debugName()
        placeholder = NodeRecord(name=name, op="placeholder", target=name, inputs=[])
        placeholder.update(_type_fields(value))
        yield _at_depth(placeholder, depth)
    for node in block.nodes():
        yield _at_depth(_call_record(node), depth)
        for inner in node.blocks():
            yield from _block_records(inner, depth + 1)
    results = [value.debugName() for value in block.outputs()]
    yield _at_depth(NodeRecord(name="", op="output", target="output", args=results, inputs=_unique(results)), depth)


def _at_depth(record: NodeRecord, depth: int) -> NodeRecord:
    if depth > 0:
        record["depth"] = depth
    return record


def _call_record(node: Any) -> NodeRecord:
    results = list(node.outputs())
    names = [value.debugName() for value in results]
    arguments = [value.debugName() for value in node.inputs()]
    record = NodeRecord(
        name=names[0] if names else "",
        op="call_function",
        target=node.kind(),
        args=arguments,
        kwargs={name: _attribute_text(node, name) for name in node.attributeNames()},
        inputs=_unique(arguments),
    )
    if len(results) == 1:
        record.update(_type_fields(results[0]))
    else:
        record["outputs"] = names
    location = _LOCATION.match(str(node).partition("\n")[0])
    if location:
        record["stack"] = [{"file": location[1], "line": int(location[2])}]
    scopes = [scope for scope in node.scopeName().split("/") if scope not in ("", "__module")]
    if scopes:
        record["nn_module_stack"] = [{"path": scope.replace("__module.", "", 1)} for scope in scopes]
    return record


def _unique(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _attribute_text(node: Any, name: str) -> str:
    kind = node.kindOf(name)
    if kind not in ("i", "f", "c", "s", "t", "is", "fs", "ss", "ival"):
        return f"<{kind}>"
    value = getattr(node, kind if kind != "is" else "is_", None)
    return expression(value(name)) if value else f"<{kind}>"


def _type_fields(value: Any) -> NodeRecord:
    declared = value.type()
    if declared.kind() != "TensorType" or declared.dtype() is None:
        return {"type": str(declared)}
    fields = NodeRecord(dtype=dtype_name(declared.dtype()), shape=declared.sizes(), strides=declared.strides())
    if declared.device() is not None:
        fields["device"] = str(declared.device())
    return without_unknown(fields)
