"""TorchScript graphs as flat records, in the order that they print."""

from __future__ import annotations

import re
from itertools import count
from typing import Any, Iterator

from ._format import Record, known
from ._values import dtype_name, expression

_LOCATION = re.compile(r'.* # ([^"]+):(\d+):\d+$')


def node_records(graph: Any) -> list[Record]:
    records = list(_block_records(graph, 0))
    taken = {name for record in records for name in record.get("outputs", [record["name"]])}
    for record in records:
        if not record["name"]:
            stem = record["target"].rpartition("::")[2].lower()
            candidates = (f"{stem}_{number}" if number else stem for number in count())
            record["name"] = next(name for name in candidates if name not in taken)
            taken.add(record["name"])
    return records


def _block_records(block: Any, depth: int) -> Iterator[Record]:
    """A node without a result has an empty name, for the caller to fill."""
    for value in block.inputs():
        name = value.debugName()
        yield known(name=name, op="placeholder", target=name, inputs=[], depth=depth or None, **_type_fields(value))
    for node in block.nodes():
        yield _call_record(node, depth)
        for inner in node.blocks():
            yield from _block_records(inner, depth + 1)
    results = [value.debugName() for value in block.outputs()]
    yield known(name="", op="output", target="output", args=results, inputs=_unique(results), depth=depth or None)


def _call_record(node: Any, depth: int) -> Record:
    results = list(node.outputs())
    names = [value.debugName() for value in results]
    arguments = [value.debugName() for value in node.inputs()]
    location = _LOCATION.match(str(node).partition("\n")[0])
    scopes = [scope.replace("__module.", "", 1) for scope in node.scopeName().split("/") if scope]
    return known(
        name=names[0] if names else "",
        op="call_function",
        target=node.kind(),
        args=arguments,
        kwargs={name: _attribute_text(node, name) for name in node.attributeNames()},
        inputs=_unique(arguments),
        outputs=None if len(names) == 1 else names,
        depth=depth or None,
        stack=[{"file": location[1], "line": int(location[2])}] if location else None,
        nn_module_stack=[{"path": scope} for scope in scopes if scope != "__module"] or None,
        **(_type_fields(results[0]) if len(results) == 1 else {}),
    )


def _unique(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _attribute_text(node: Any, name: str) -> str:
    kind = node.kindOf(name)
    if kind not in ("i", "f", "c", "s", "t", "is", "fs", "ss", "ival"):
        return f"<{kind}>"
    value = getattr(node, kind if kind != "is" else "is_", None)
    return expression(value(name)) if value else f"<{kind}>"


def _type_fields(value: Any) -> Record:
    declared = value.type()
    if declared.kind() != "TensorType" or declared.dtype() is None:
        return {"type": str(declared)}
    device = declared.device()
    return known(
        dtype=dtype_name(declared.dtype()),
        shape=declared.sizes(),
        strides=declared.strides(),
        device=None if device is None else str(device),
    )
