//! Words about what a node does besides giving a result.

use anyhow::Result;

use super::Test;
use crate::model::{Graph, Node, NodeId, Op};
use crate::text::python;

pub fn in_place(_: &str) -> Result<Test> {
    Ok(Test::of_node(is_in_place))
}

pub fn dead(_: &str) -> Result<Test> {
    Ok(Test::new(|matcher, id| !matcher.live.get_or_init(|| live_nodes(matcher.graph))[id]))
}

fn is_in_place(node: &Node) -> bool {
    let name = node.operator();
    let dunder = name.strip_prefix("__").and_then(|name| name.strip_suffix("__"));
    let by_name = match dunder.or_else(|| node.target().strip_prefix("operator.")) {
        Some(python_operator) => {
            matches!(python_operator, "setitem" | "delitem")
                || python_operator.strip_prefix('i').and_then(python::operator_symbol).is_some()
        }
        None => name.ends_with('_') || name.ends_with("_mutation"),
    };
    let by_keyword = || {
        node.kwargs.iter().any(|(key, value)| key == "inplace" && value == "True" || key == "out" && value != "None")
    };
    node.is_call() && node.op != Some(Op::CallModule) && (by_name || by_keyword())
}

/// Parts of the names of calls that are there for their effect.
const EFFECTS: [&str; 12] = [
    "assert",
    "_check",
    "constrain",
    "print",
    "_set_",
    "_enter_",
    "_exit_",
    "_hooks_",
    "_nesting",
    "wait",
    "Raise",
    "warn",
];

fn has_effect(node: &Node) -> bool {
    is_in_place(node)
        || EFFECTS.iter().any(|part| node.operator().contains(part))
        || matches!(node.target(), "prim::If" | "prim::Loop")
        || node.details().outputs.as_ref().is_some_and(Vec::is_empty)
}

fn live_nodes(graph: &Graph) -> Vec<bool> {
    let nodes = graph.nodes();
    // What is missing of a graph may read any node.
    if graph.output().is_none() || !graph.unparsed.is_empty() {
        return vec![true; nodes.len()];
    }
    let is_typed = nodes.iter().any(|node| node.is_call() && node.value.is_some());
    let is_needed = |(id, node): (NodeId, &Node)| {
        let returns_nothing = is_typed && node.is_call() && node.value.is_none() && graph.users(id).len() == 0;
        matches!(node.op, Some(Op::Output | Op::Placeholder)) || returns_nothing || has_effect(node)
    };
    let mut live: Vec<bool> = graph.iter().map(is_needed).collect();
    let mut pending: Vec<NodeId> = graph.ids().filter(|&id| live[id]).collect();
    while let Some(id) = pending.pop() {
        pending.extend(nodes[id].inputs().filter(|&input| !std::mem::replace(&mut live[input], true)));
    }
    live
}
