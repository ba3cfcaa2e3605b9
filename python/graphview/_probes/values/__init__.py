"""`run --values`: the first node that made a NaN or an infinity that matters.

The compiled code runs as it is, and only what leaves it is tested (`aot`, `eager`, `screen`). On a graph's first call,
and when something is not finite, the graph is run again node by node on the kept inputs (`call`, `rerun`, `trace`).
`blame` walks back from the bad result to its cause, and `examiner` decides what is reported.
"""

from __future__ import annotations

import functools

from ..._describe.context import torch_version
from ..probe import Probe

_OLDEST_TORCH = (2, 4)


def start(probe: Probe) -> None:
    if torch_version() < _OLDEST_TORCH:
        probe.fail("starting", "it needs torch {}.{} or later".format(*_OLDEST_TORCH))
        return
    from ..stages import Stages
    from . import aot, eager
    from .examiner import Examiner

    examiner = Examiner(probe)
    Stages(probe, functools.partial(eager.watch, examiner), functools.partial(aot.watch, examiner)).attach()
