//! How two graphs differ.

use std::sync::Arc;

use anyhow::Result;

use crate::analysis::diff::{self, Diff};
use crate::model::{Graph, GraphId};
use crate::store::Store;

pub struct Compared {
    pub old: Arc<Graph>,
    pub new: Arc<Graph>,
    pub diff: Diff,
}

impl Compared {
    pub fn of_graphs(old: Arc<Graph>, new: Arc<Graph>) -> Self {
        Self { diff: diff::diff(&old, &new), old, new }
    }

    /// The graphs may be of two runs, and so of two stores.
    pub fn load(old: (&Store, GraphId), new: (&Store, GraphId)) -> Result<Self> {
        let (old, new) = rayon::join(|| old.0.graph(old.1), || new.0.graph(new.1));
        Ok(Self::of_graphs(old?, new?))
    }
}
