"""`run --check`: comparing each stage of a compile with the stage before it, on copies of the program's inputs.

`hooks` puts a `Region` around what a backend returns for a Dynamo graph, and a `Lowered` around what it returns for
each forward, backward or inference graph. On their first calls they run the comparisons, one file a stage:
`stage_dynamo`, `stage_aot`, `stage_post_grad` and `stage_kernels`.
"""

from __future__ import annotations

from ..._describe.context import torch_version
from ..probe import Probe

_OLDEST_TORCH = (2, 8)


def start(probe: Probe) -> None:
    if torch_version() < _OLDEST_TORCH:
        probe.fail("starting", "it needs torch {}.{} or later".format(*_OLDEST_TORCH))
        return
    from .hooks import Hooks

    Hooks(probe).install()
