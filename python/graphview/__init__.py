"""Save PyTorch graphs for graphview, or open them in it."""

from ._backend import backend
from ._dump import dump
from ._view import view

__all__ = ["backend", "dump", "view"]
