"""Saving a live graph as a dump file."""

from __future__ import annotations

import contextlib
import os

from ._describe.graphs import graph_records, sources_of
from ._describe.records import VERSION, Fragment, GraphRecord, encode


def dump(obj: object, path: str | os.PathLike[str]) -> None:
    """Write a graph to `path`, with its subgraphs and the source files that it names.

    `obj` is a GraphModule, Graph, Node, ExportedProgram, TorchScript module, function or graph, or what
    `lazy_format_graph_code` returns; anything else is a TypeError. The file is replaced in one step, so a
    viewer that watches it never reads half of it.
    """
    graphs = graph_records(obj)
    write(path, graphs, sources_of(graphs))


def write(path: str | os.PathLike[str], graphs: list[GraphRecord], sources: dict[str, str]) -> None:
    content = encode(Fragment(graphview=VERSION, graphs=graphs, sources=sources))
    folder, name = os.path.split(os.path.realpath(path))
    # Not `tempfile`, whose files only their owner may read.
    temporary = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(content)
        os.replace(temporary, os.path.join(folder, name))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
