//! Which tensors are kept for backward.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::NotFound;
use crate::compile::{Saved, Workspace};
use crate::model::{Graph, GraphId};

pub struct SavedTensors {
    pub saved: Arc<Saved>,
    /// The graph that has the tensors' nodes.
    pub forward: Arc<Graph>,
}

/// Those of the forward graph that goes with graph `id`.
pub fn of(workspace: &Workspace, id: GraphId) -> Result<SavedTensors> {
    let Some(saved) = workspace.compiled_of(id).saved(id)? else {
        bail!(NotFound(format!(
            "graph {id} has no one pair of a forward and a backward graph; TORCH_LOGS=aot_graphs prints them"
        )));
    };
    Ok(SavedTensors { forward: workspace.graph(saved.forward)?, saved })
}
