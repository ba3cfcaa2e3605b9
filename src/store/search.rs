//! Runs a query on a graph, with whatever else of the dump it needs.

use anyhow::Result;

use super::{GraphId, Store};
use crate::analysis::query::{Need, Query};
use crate::model::{Graph, Kind, NodeId};

pub struct Found {
    /// In order.
    pub nodes: Vec<NodeId>,
    pub gap: Option<Gap>,
}

/// Why a graph cannot answer a query. Without it, finding nothing would look like an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    NoTypes,
    NoModules,
    NotForward,
    NoForward,
    NoBackward,
}

impl Gap {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoTypes => "the dump states no dtypes or shapes",
            Self::NoModules => "no module is known",
            Self::NotForward => "is:saved marks the nodes of forward graphs only",
            Self::NoForward => "is:saved needs the compile's forward and backward graphs (TORCH_LOGS=aot_graphs)",
            Self::NoBackward => "is:saved needs a whole backward graph to go with it, and the dump has none",
        }
    }
}

impl Store {
    /// `graph` is graph `id`, from [`Store::graph`] if the query has [`Need::Modules`].
    pub fn search(&self, query: &Query, id: GraphId, graph: &Graph) -> Result<Found> {
        let saved = if query.needs(Need::Saved) { self.saved_nodes(id)? } else { Ok(Vec::new()) };
        let nodes = query.on(graph, saved.as_deref().unwrap_or_default()).all();
        let lacks_types = query.needs(Need::Types) && graph.nodes().iter().all(|node| node.value.is_none());
        let lacks_modules =
            query.needs(Need::Modules) && nodes.is_empty() && graph.nodes().iter().all(|node| node.modules.is_empty());
        let gap = saved.err().or(lacks_types.then_some(Gap::NoTypes)).or(lacks_modules.then_some(Gap::NoModules));
        Ok(Found { nodes, gap })
    }

    fn saved_nodes(&self, id: GraphId) -> Result<Result<Vec<NodeId>, Gap>> {
        if self.info(id).kind != Kind::Forward || self.parent(id).is_some() {
            let has_forward = self.stages(id, Kind::Forward).next().is_some();
            return Ok(Err(if has_forward { Gap::NotForward } else { Gap::NoForward }));
        }
        let Some(saved) = self.saved(id)? else { return Ok(Err(Gap::NoBackward)) };
        let mut nodes: Vec<NodeId> = saved.tensors.iter().map(|tensor| tensor.node).collect();
        nodes.sort_unstable();
        Ok(Ok(nodes))
    }
}
