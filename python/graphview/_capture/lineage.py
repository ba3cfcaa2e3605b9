"""Which node of an earlier graph each node came from. Where torch's records leave doubt, there is no link."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple
from weakref import WeakKeyDictionary

from .._describe.records import NodeRecord, NodeReference
from .stage import TRACED_BY_AOT, Place, Stage

_GRADIENT_SUM = "Gradient addition node"


class Origin(NamedTuple):
    stage: Stage
    name: str

    @property
    def record(self) -> NodeRecord:
        return self.stage.nodes[self.name]


def link(stage: Stage, nodes: list[Any], earlier: list[Stage], places: WeakKeyDictionary[Any, Place]) -> None:
    """Give the records of `stage` their `from`, and what follows from it. `earlier` is the rest of its compile."""
    by_number = {other.number: other for other in earlier}
    copied = _copied_stage(stage, earlier)
    for node in nodes:
        place = places.get(node)
        if place and place.graph in by_number:
            origins = [Origin(by_number[place.graph], place.name)]
            # In older torch a gradient has no module but the one that its earlier record was given.
            _inherit_module(stage.nodes[node.name], origins[0].record)
        else:
            origins = _by_kept_name(stage, node.name, copied) or _by_provenance(node.meta.get("from_node"), earlier)
        for origin in origins:
            _add_link(stage.nodes[node.name], origin)
    if stage.kind == "joint":
        _link_gradients(stage, nodes)
    if stage.kind == "backward" and copied:
        _link_to_forward_graph(stage, copied, earlier)
    if stage.kind in ("joint", "forward") and not copied and not stage.is_subgraph:
        _link_inputs(stage, earlier)


def _add_link(record: NodeRecord, origin: Origin) -> None:
    reference = NodeReference(graph=origin.stage.number, name=origin.name)
    if reference not in record.setdefault("from", []):
        record["from"].append(reference)
    if record["op"] in ("placeholder", "get_attr"):
        if "parameter" in origin.record:
            record["parameter"] = origin.record["parameter"]
        if "buffer" in origin.record:
            record["buffer"] = origin.record["buffer"]
    elif "backward" in origin.record:
        record["backward"] = True


def _inherit_module(record: NodeRecord, origin: NodeRecord) -> None:
    if "nn_module_stack" in origin:
        record.setdefault("nn_module_stack", origin["nn_module_stack"])


def _copied_stage(stage: Stage, earlier: list[Stage]) -> Stage | None:
    """The stage that torch copied this one from, node by node and keeping the names."""
    if stage.is_subgraph:
        return None
    roots = [other for other in earlier if not other.is_subgraph]
    if stage.kind in ("forward", "backward"):
        # "Forward graph 3" and "Backward graph 3" are the halves of "Joint graph 3".
        joint_name = f"Joint graph {stage.name.rpartition(' ')[2]}"
        return next((other for other in reversed(roots) if other.name == joint_name), None)
    if stage.kind == "post_grad":
        halves = [other for other in roots if other.kind in ("forward", "backward")]
        alike = [other for other in halves if _input_names(other) == _input_names(stage)]
        return alike[0] if len(alike) == 1 else None
    return None


def _input_names(stage: Stage) -> list[tuple[str, int | None]]:
    return [(record["name"], record.get("seq_nr")) for record in stage.placeholders]


def _by_kept_name(stage: Stage, name: str, copied: Stage | None) -> list[Origin]:
    if copied is None or name not in copied.nodes:
        return []
    record = stage.nodes[name]
    original = copied.nodes[name]
    # The partitioner turns saved values into placeholders, and Inductor changes targets in place.
    same_target = record["target"] == original["target"] or record["op"] == "placeholder" or stage.kind == "post_grad"
    if not same_target or record.get("seq_nr") != original.get("seq_nr"):
        return []
    _inherit_module(record, original)
    return [Origin(copied, name)]


def _by_provenance(sources: Any, earlier: list[Stage]) -> list[Origin]:
    if not sources:
        return []
    if isinstance(sources[0], tuple):
        return _by_name_and_target(sources, earlier)
    origins = []
    for source in sources:
        holders = (other for other in reversed(earlier) if source.graph_id in other.graph_ids)
        holder = next((other for other in holders if source.name in other.nodes), None)
        if holder:
            origins.append(Origin(holder, source.name))
        else:
            origins.extend(_by_provenance(source.from_node, earlier))
    return origins


def _by_name_and_target(history: list[tuple[str, Any]], earlier: list[Stage]) -> list[Origin]:
    """Older torch lists (name, target) pairs, oldest first, without saying which graph each was in."""
    traced = _last_traced(earlier)
    for name, target in reversed(history):
        tail = target if isinstance(target, str) else getattr(target, "__name__", None)
        holders = [other for other in traced if name in other.nodes]
        holders = [other for other in holders if tail and other.nodes[name]["target"].endswith(tail)]
        if len(holders) == 1:
            return [Origin(holders[0], name)]
    return []


def _last_traced(earlier: list[Stage]) -> list[Stage]:
    """The last graph that AOTAutograd could have been given, and its subgraphs."""
    traced = [other for other in earlier if other.kind in TRACED_BY_AOT]
    roots = [index for index, other in enumerate(traced) if not other.is_subgraph]
    return traced[roots[-1] :] if roots else []


def _link_inputs(stage: Stage, earlier: list[Stage]) -> None:
    """AOTAutograd takes a module's own tensors, then its inputs. If it merged or split any, the counts differ."""
    traced = next(iter(_last_traced(earlier)), None)
    inputs = [record for record in stage.placeholders if not record["name"].startswith("tangents")]
    if traced is None or len(inputs) != len(traced.lifted) + len(traced.placeholders):
        return
    passed = list(zip(inputs[len(traced.lifted) :], traced.placeholders))
    if all(_may_be_same_value(record, original) for record, original in passed):
        for record, role in zip(inputs, traced.lifted):
            record.update(role)
        for record, original in passed:
            _add_link(record, Origin(traced, original["name"]))


def _may_be_same_value(one: NodeRecord, other: NodeRecord) -> bool:
    return all(one.get(key) == other.get(key) for key in ("dtype", "shape") if key in one and key in other)


def _link_gradients(joint: Stage, nodes: Iterable[Any]) -> None:
    """A backward node shares its `seq_nr` with the forward nodes from the one that it differentiates onwards."""
    first_with_seq_nr: dict[int, str] = {}
    past_first_tangent = False
    for node in nodes:
        record = joint.nodes[node.name]
        meta = node.meta
        past_first_tangent = past_first_tangent or any(name.startswith("tangents") for name in record["inputs"])
        if "seq_nr" not in record or record["op"] == "placeholder":
            continue
        if not (past_first_tangent or meta.get("partitioner_tag") == "is_backward"):
            first_with_seq_nr.setdefault(record["seq_nr"], node.name)
            continue
        # A recomputed node has its own provenance, and a sum of gradients belongs to no one forward node.
        if meta.get("from_node") or meta.get("is_gradient_acc") or _GRADIENT_SUM in (meta.get("stack_trace") or ""):
            continue
        forward = first_with_seq_nr.get(record["seq_nr"])
        if forward:
            joint.forward_of[node.name] = forward
            record["backward"] = True
            _add_link(record, Origin(joint, forward))
            _inherit_module(record, joint.nodes[forward])


def _link_to_forward_graph(backward: Stage, joint: Stage, earlier: list[Stage]) -> None:
    forward_name = backward.name.replace("Backward", "Forward")
    forward = next((other for other in reversed(earlier) if other.name == forward_name), None)
    if forward is None:
        return
    for name, record in backward.nodes.items():
        # A saved or recomputed value is the forward graph's node of the same name.
        partner = name if name in forward.nodes else joint.forward_of.get(name, "")
        if record["op"] != "output" and _is_copy(backward, name, joint) and _is_copy(forward, partner, joint):
            _add_link(record, Origin(forward, partner))


def _is_copy(stage: Stage, name: str, joint: Stage) -> bool:
    return {"graph": joint.number, "name": name} in stage.nodes.get(name, {}).get("from", ())
