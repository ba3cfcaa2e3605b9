"""Which node each line of a GraphModule's generated code computes."""

from __future__ import annotations

import re
from typing import Any, Iterator

_ASSIGNMENT = re.compile(r"\s+(\w+)(?: ?: [^=]+)? = ")
# The lines `z += y;  w = z` and `z[0] = 1;  w = z` both compute the node `w`.
_ALIAS = re.compile(r";\s+(\w+) = (?!None\b)\w+(?:;|$)")


def key_of(filename: str) -> str:
    """Torch may add to `<eval_with_key>.7` the place of the function that it traced."""
    return filename.partition(" from ")[0] if filename.startswith("<eval_with_key>") else filename


def current_key(module: Any) -> str | None:
    """The key of the module's code. A lazy module has none until it runs, and asking for its code would make one."""
    code = getattr(getattr(type(module), "forward", None), "__code__", None)
    if code is None or code.co_name == "_lazy_forward" or "_code" not in vars(module):
        return None
    return key_of(code.co_filename)


def node_lines(module: Any) -> Iterator[tuple[int, Any]]:
    """Each line is read for the name that it binds, since a prologue or a code hook throws any count off."""
    nodes = {node.name: node for node in module.graph.nodes}
    output = next((node for node in reversed(module.graph.nodes) if node.op == "output"), None)
    for number, line in enumerate(module._code.split("\n"), 1):
        bound = _ASSIGNMENT.match(line) or _ALIAS.search(line)
        if line.startswith("    return ") and output is not None:
            yield number, output
        elif bound and bound[1] in nodes:
            yield number, nodes[bound[1]]
