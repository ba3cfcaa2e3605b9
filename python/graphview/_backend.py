"""A torch.compile backend that saves what it is given."""

from __future__ import annotations

import os
from typing import Any, Callable

from ._describe.graphs import graph_records, sources_of
from ._describe.records import GraphRecord
from ._dump import write


def backend(path: str | os.PathLike[str], *, compiler: str | Callable[..., Any] = "eager") -> Callable[..., Any]:
    """A backend for `torch.compile` that saves each graph to `path`, then hands it to `compiler`.

    `compiler` is another backend, or its name. The file holds every graph that this backend has seen.
    """
    destination = os.path.abspath(path)  # The program may change its folder before it compiles.
    graphs: list[GraphRecord] = []
    sources: dict[str, str] = {}

    def graphview(module: Any, example_inputs: Any, **settings: Any) -> Any:
        added = graph_records(module, first_number=len(graphs) + 1)
        graphs.extend(added)
        sources.update(sources_of(added))
        write(destination, graphs, sources)
        return _resolve(compiler, settings)(module, example_inputs)

    return graphview


def _resolve(compiler: str | Callable[..., Any], settings: dict[str, Any]) -> Callable[..., Any]:
    """`settings` holds the `mode` or `options` given to `torch.compile`, which Inductor takes by another route."""
    import torch
    from torch._dynamo.backends.registry import lookup_backend

    if compiler == "inductor":
        wrapper: Any = torch._TorchCompileInductorWrapper
        inductor: Callable[..., Any] = wrapper(settings.get("mode"), settings.get("options"), None)
        return inductor
    found: Any = lookup_backend(compiler)
    return lambda module, example_inputs: found(module, example_inputs, **settings)
