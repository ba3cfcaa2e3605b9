"""A node's arguments and result as text, without touching tensor data or adding a guard."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from .context import loaded
from .records import NodeRecord

_LITERALS = (int, float, bool, str, type(None))


def dtype_name(dtype: Any) -> str:
    abbreviations = loaded("torch.fx.graph", "dtype_abbrs") or {}
    return abbreviations.get(dtype) or str(dtype).replace("torch.", "")


def expression(value: Any) -> str:
    """An argument as Python text, with nodes as their bare names."""
    if type(value) in _LITERALS:
        return repr(value)
    if isinstance(value, loaded("torch.fx", "Node")):
        return str(value.name)
    if isinstance(value, list):
        return f"[{', '.join(map(expression, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(expression, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{expression(key)}: {expression(item)}" for key, item in value.items()) + "}"
    if isinstance(value, slice):
        return f"slice{expression((value.start, value.stop, value.step))}"
    return _torch_expression(value)


def _torch_expression(value: Any) -> str:
    import torch

    if isinstance(value, (torch.device, str)):
        return repr(value)
    if isinstance(value, torch._ops.OpOverload):
        return f"torch.ops.{value}"
    if isinstance(value, torch.Tensor):
        return f"tensor({_type_text(value)!r})"
    try:
        return str(value)
    except Exception:  # noqa: BLE001 - an argument may be any object of the user's
        return f"<{type(value).__name__}>"


def result_fields(meta: dict[str, Any]) -> NodeRecord:
    """`dtype`, `shape`, `strides` and `device` of a tensor, or the `type` of any other value."""
    import torch

    value = meta.get("val")
    if value is None:
        value = meta.get("example_value")
    if isinstance(value, torch.Tensor):
        return _tensor_fields(value)
    if value is not None:
        return {"type": _type_text(value)}
    summary: Any = meta.get("tensor_meta")
    if hasattr(summary, "shape"):
        return {"dtype": dtype_name(summary.dtype), "shape": _sizes(summary.shape), "strides": _sizes(summary.stride)}
    return {}


def _tensor_fields(tensor: Any) -> NodeRecord:
    import torch

    fields: NodeRecord = {"dtype": dtype_name(tensor.dtype)}
    strided = tensor.layout is torch.strided
    if not (tensor.is_nested and strided):  # A strided nested tensor has no shape.
        fields["shape"] = _sizes(tensor.shape)
        if strided:
            fields["strides"] = _sizes(tensor.stride())
    # A fake tensor's `device` is a slow trip through the dispatcher.
    fields["device"] = str(getattr(tensor, "fake_device", None) or tensor.device)
    return fields


def _sizes(sizes: Any) -> list[int | str]:
    return [size if type(size) is int else _symbolic_size(size) for size in sizes]


def _symbolic_size(size: Any) -> int | str:
    text = _symbol_text(size)
    return int(text) if text.isdecimal() else text


def _symbol_text(symbol: Any) -> str:
    formula = getattr(getattr(symbol, "node", None), "expr", None)
    return str(symbol) if formula is None else _formula_text(formula)


@lru_cache(maxsize=4096, typed=True)
def _formula_text(formula: Any) -> str:
    """Sympy prints slowly, and a graph repeats a few formulas many times."""
    return str(formula)


def _type_text(value: Any) -> str:
    import torch

    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return f"Sym({_symbol_text(value)})"
    if isinstance(value, torch.Tensor):
        fields = _tensor_fields(value)
        return f"{fields['dtype']}[{', '.join(map(str, fields.get('shape', ['...'])))}]"
    if isinstance(value, (tuple, list)):
        return f"({', '.join(map(_type_text, value))})"
    return "None" if value is None else type(value).__name__
