"""What is known of the harmless infinities that one graph hands to another, as across a graph break."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch

from ..statistics import is_readable


class Origins:
    def __init__(self) -> None:
        self._makers: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        self._meant: WeakSet[Any] = WeakSet()

    def note_maker(self, tensor: Any, maker: str) -> None:
        if _has_storage(tensor):
            self._makers[tensor.untyped_storage()] = maker

    def note_meant(self, tensor: Any) -> None:
        if _has_storage(tensor):
            self._meant.add(tensor.untyped_storage())

    def describe(self, value: Any) -> str:
        maker = self._makers.get(value.untyped_storage()) if _has_storage(value) else None
        return f" (its -inf is from {maker})" if maker else ""

    def is_meant(self, value: Any) -> bool:
        """Whether an earlier graph wrote its +inf as a literal."""
        return _has_storage(value) and value.untyped_storage() in self._meant


def _has_storage(value: Any) -> bool:
    return is_readable(value) and value.layout == torch.strided
