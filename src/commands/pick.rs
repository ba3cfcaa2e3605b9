//! Picks the graphs and the node that a command was asked about.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::output::tell;
use super::session::NotFound;
use crate::model::{Graph, NodeId};
use crate::present::{listing, node, outline};
use crate::store::{GraphId, Store};
use crate::text::{counted, nearest};

/// The graphs that `wanted` means, or all.
pub fn graphs(store: &Store, wanted: Option<&str>) -> Result<Vec<GraphId>> {
    store.select(wanted).map_err(|error| NotFound(error.to_string()).into())
}

/// The first graph that `wanted` means, or graph 1. Says so if there were others.
pub fn one_id(store: &Store, wanted: Option<&str>) -> Result<GraphId> {
    let ids = graphs(store, wanted)?;
    if ids.len() > 1 {
        tell_choice(store, ids[0], &format!("the first of {}", counted(ids.len(), "graph")));
    }
    Ok(ids[0])
}

/// Like [`one_id`], with the graph itself.
pub fn one_graph(store: &Store, wanted: Option<&str>) -> Result<(GraphId, Arc<Graph>)> {
    let id = one_id(store, wanted)?;
    Ok((id, load(store, id)?))
}

/// The first of the graphs meant that has the node `name`, which may also be a parameter's path.
pub fn one_node(store: &Store, wanted: Option<&str>, name: &str) -> Result<(GraphId, Arc<Graph>, NodeId)> {
    /// How many further graphs are searched only to say that there was a choice.
    const FURTHER_GRAPHS: usize = 64;
    let ids = graphs(store, wanted)?;
    let bare = name.strip_prefix('%').unwrap_or(name);
    let position = |id: GraphId| -> Result<Option<NodeId>> {
        let graph = if ids.len() == 1 || bare.contains('.') { store.graph(id)? } else { Arc::new(store.parse(id)?) };
        Ok(graph.find(bare).or_else(|| graph.nodes().iter().position(|candidate| node::label(candidate) == bare)))
    };
    for (at, &id) in ids.iter().enumerate() {
        let Some(node) = position(id)? else { continue };
        if ids[at + 1..].iter().take(FURTHER_GRAPHS).any(|&other| position(other).is_ok_and(|found| found.is_some())) {
            tell_choice(store, id, &format!("the first of several that have `{bare}`"));
        }
        return Ok((id, load(store, id)?, node));
    }
    let sample: Vec<Arc<Graph>> = ids.iter().take(8).filter_map(|&id| store.graph(id).ok()).collect();
    let names = sample.iter().flat_map(|graph| graph.nodes()).map(|node| node.name.as_str());
    let scope = if let [id] = ids[..] { format!("graph {}", id + 1) } else { counted(ids.len(), "graph") };
    bail!(NotFound(format!("no node `{bare}` in {scope}{}", nearest(bare, names))))
}

fn tell_choice(store: &Store, id: GraphId, among: &str) {
    tell(&format!("taking graph {} ({}), {among}; --graph picks another", id + 1, listing::stage(store.info(id))));
}

/// The graph, with a warning if it is damaged.
pub fn load(store: &Store, id: GraphId) -> Result<Arc<Graph>> {
    let graph = store.graph(id)?;
    warn_of_damage(store, id, outline::damage(&graph));
    Ok(graph)
}

pub fn warn_of_damage(store: &Store, id: GraphId, damage: Option<String>) {
    if let Some(damage) = damage {
        tell(&format!("{}: graph {}: {damage}", store.place_of(id), id + 1));
    }
}
