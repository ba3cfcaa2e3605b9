"""What one process has captured so far, and the writing of more."""

from __future__ import annotations

import threading
from typing import Any, Iterable
from weakref import WeakKeyDictionary

from . import _context, _fx, _generated, _lineage, _sources
from ._format import Record, fragment, known
from ._journal import Journal
from ._lineage import Place, Stage

# Inductor compiles a backward graph when it first runs, which may be many compiles after its forward graph.
_REMEMBERED_COMPILES = 128
_REMEMBERED_STAGES = 256  # of one compile; graphs outside any compile count as one
# Kernels name the nodes of a post-grad graph, and an exported program is what its user came for.
_KEPT_THOUGH_UNCHANGED = ("post_grad", "export")


class Recorder:
    def __init__(self, folder: str) -> None:
        self.journal = Journal(folder)
        self.lock = threading.RLock()
        self.places: WeakKeyDictionary[Any, Place] = WeakKeyDictionary()
        self._graph_count = 0
        self._compiles: dict[str | None, list[Stage]] = {}
        self._lines: dict[str, dict[int, Place]] = {}
        self._files: set[str] = set()
        self._events: set[tuple[Any, ...]] = set()

    def graph(self, name: str, kind: str, module: Any, signature: Any = None) -> None:
        """Write a GraphModule and its subgraphs now, since the next pass will change them."""
        parts = _fx.parts(name, module.graph, module)
        compile_id = _context.compile_id()
        earlier = self._stages_of(compile_id)
        stages = [
            Stage(number, kind, compile_id, part, _fx.node_records(part, signature))
            for number, part in enumerate(parts, self._graph_count + 1)
        ]
        previous = earlier[-len(stages) :]
        if _repeats(stages, previous):
            stages = previous
        else:
            self._write_graphs(parts, stages, earlier)
            earlier[:] = (earlier + stages)[-_REMEMBERED_STAGES:]
        for part, stage in zip(parts, stages):
            stage.graph_ids.add(id(part.graph))
            self.places.update({node: Place(stage.number, node.name, compile_id) for node in part.graph.nodes})
            self.generated_code(part.module)

    def _stages_of(self, compile_id: str | None) -> list[Stage]:
        stages = self._compiles[compile_id] = self._compiles.pop(compile_id, [])
        if len(self._compiles) > _REMEMBERED_COMPILES:
            del self._compiles[next(iter(self._compiles))]
        return stages

    def _write_graphs(self, parts: list[_fx.Part], stages: list[Stage], earlier: list[Stage]) -> None:
        graphs = []
        for part, stage in zip(parts, stages):
            _lineage.link(stage, list(part.graph.nodes), earlier, self.places)
            graphs.append(
                known(
                    name=stage.name,
                    kind=stage.kind,
                    compile_id=stage.compile_id,
                    rank=_context.rank(),
                    parent=None if part.parent is None else stages[part.parent].number,
                    nodes=list(stage.nodes.values()),
                )
            )
        self.sources(_sources.named_in(node for graph in graphs for node in graph["nodes"]))
        self.journal.append(*graphs)
        self._graph_count += len(graphs)
        for stage in stages:
            stage.forget_details()

    def sources(self, files: Iterable[str]) -> None:
        new = [file for file in files if file not in self._files]
        self._files.update(new)
        texts = _sources.read(new)
        if texts:
            self.journal.append(fragment(sources=texts))

    def generated_code(self, module: Any) -> None:
        """Tie the lines of the module's code to its nodes, if it has code and they were captured."""
        key = _generated.current_key(module)
        if key is None or not any(node in self.places for node in module.graph.nodes):
            return
        lines = {line: self.places[node] for line, node in _generated.node_lines(module) if node in self.places}
        if not lines or key in self._lines:
            return
        self._lines[key] = lines
        entries = [
            {"key": key, "graph": graph, "lines": {str(n): at.name for n, at in lines.items() if at.graph == graph}}
            for graph in sorted({place.graph for place in lines.values()})
        ]
        self.journal.append(fragment(generated=entries))

    def place_of_line(self, filename: str, line: int) -> Place | None:
        return self._lines.get(_generated.key_of(filename), {}).get(line)

    def record_at(self, place: Place) -> Record:
        stages = self._compiles.get(place.compile_id, [])
        return next((stage.nodes[place.name] for stage in stages if stage.number == place.graph), {})

    def event(self, kind: str, **fields: Any) -> None:
        compile_id = fields.pop("compile_id", None) or _context.compile_id()
        event = known(kind=kind, compile_id=compile_id, rank=_context.rank(), **fields)
        identity = tuple(event.items())
        if identity not in self._events:
            self._events.add(identity)
            self.journal.append(fragment(events=[event]))

    def document(self, name: str, text: str) -> None:
        document = known(name=name, compile_id=_context.compile_id(), rank=_context.rank(), text=text)
        self.journal.append(fragment(documents=[document]))


def _repeats(stages: list[Stage], previous: list[Stage]) -> bool:
    if len(stages) != len(previous) or previous[0].is_subgraph:
        return False
    if stages[0].kind in _KEPT_THOUGH_UNCHANGED and stages[0].kind != previous[0].kind:
        return False
    return all(one.fingerprint == other.fingerprint for one, other in zip(stages, previous))
