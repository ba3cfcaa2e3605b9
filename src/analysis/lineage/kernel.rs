//! Candidates for a kernel that names no nodes, from where its call stands among the library calls.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::{Graph, NodeId};
use crate::parse::kernels::Call;

/// For each of `calls`, the span of `graph` that it probably computes; empty if nothing shows that.
///
/// A matrix product or a convolution is one node and one call, and mostly they keep their order. A generated
/// kernel then computes what stands between the two around it.
pub fn spans(calls: &[Call], graph: &Graph) -> Vec<Range<NodeId>> {
    let mut by_operator: FxHashMap<&str, (Vec<usize>, Vec<NodeId>)> = FxHashMap::default();
    for (at, call) in calls.iter().enumerate() {
        if let Some(operator) = call.library_operator() {
            by_operator.entry(operator).or_default().0.push(at);
        }
    }
    for (id, node) in graph.iter().filter(|(_, node)| node.is_call()) {
        if let Some((_, nodes)) = by_operator.get_mut(node.operator()) {
            nodes.push(id);
        }
    }
    let equally_many = by_operator.into_values().filter(|(calls, nodes)| calls.len() == nodes.len());
    let mut pairs: Vec<(usize, NodeId)> =
        equally_many.flat_map(|(calls, nodes)| calls.into_iter().zip(nodes)).collect();
    pairs.sort_unstable();

    let span = |(at, call): (usize, &Call)| {
        let (before, after) = pairs.split_at(pairs.partition_point(|pair| pair.0 < at));
        match after.first() {
            Some(&(paired, node)) if paired == at => node..node + 1,
            _ if call.library_operator().is_some() => Range::default(),
            next => before.last().map_or(NodeId::default(), |pair| pair.1 + 1)..next.map_or(graph.end(), |pair| pair.1),
        }
    };
    calls.iter().enumerate().map(span).collect()
}
