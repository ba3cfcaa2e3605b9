"""The graph behind `lazy_format_graph_code`, and the stage that torch's name for it stands for."""

from __future__ import annotations

from typing import Any

_KINDS = (
    ("__compiled_fn", "dynamo"),
    ("BEFORE PRE GRAD", "pre_grad"),
    ("Joint graph", "joint"),
    ("Forward graph", "forward"),
    ("Backward graph", "backward"),
    ("AFTER POST GRAD", "post_grad"),
)


def lazy_graph(lazy: Any) -> tuple[str, Any] | None:
    """The name and GraphModule that a LazyString would print, if it prints one."""
    function = getattr(lazy, "func", None)
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    if "gm" not in names or "format_name" not in names:
        return None
    cells = dict(zip(names, lazy.func.__closure__))
    return str(cells["format_name"].cell_contents()), cells["gm"].cell_contents


def kind_of(name: str) -> str:
    return next((kind for prefix, kind in _KINDS if name.startswith(prefix)), "fx")


def is_inside_a_pass(name: str) -> bool:
    """Torch prints these on the way to a stage that it prints too."""
    return name.startswith(("pre insert_deferred_runtime_asserts", "tensorify_python_scalars")) or name.endswith(
        "before unlifting tokens"
    )
