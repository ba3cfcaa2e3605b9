"""What `graphview run` starts in a process that imports torch: the capture, and the probes that were asked for."""

from __future__ import annotations

import os

from . import _probes
from ._capture import errors, hooks
from ._capture.guard import Guard
from ._capture.imports import Imports


def start(folder: str) -> Imports:
    """Capture into `folder`. The caller tells the result about each module of torch that it awaits."""
    wanted_probes = os.environ.get("GRAPHVIEW_PROBES", "")
    imports = Imports()
    guard = Guard(folder, keeps_details=bool(wanted_probes))
    errors.watch_uncaught(guard)
    hooks.install(guard, imports)
    imports.after_torch(lambda: _probes.start(wanted_probes, guard, imports))
    return imports
