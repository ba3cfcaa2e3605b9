//! Finds a compile's forward and backward graphs, to say what the one keeps for the other.

use crate::analysis::memory::Size;
use anyhow::Result;

use super::{Dump, GraphId, Store};
use crate::analysis::memory::{self, SavedTensor};
use crate::analysis::modules::Tree;
use crate::model::{Graph, Kind};

/// What one forward graph keeps for backward.
pub struct Saved {
    pub forward: GraphId,
    /// Largest first.
    pub tensors: Vec<SavedTensor>,
}

impl Dump {
    /// A backend that splits Dynamo's graph makes several pairs in one compile, each in a row.
    fn forward_and_backward(&self, id: GraphId) -> Option<(GraphId, GraphId)> {
        let forwards = || self.stages(id, Kind::Forward);
        let forward = match self.info(id).kind {
            _ if self.parent(id).is_some() => return None,
            Kind::Export | Kind::TorchScript => return None,
            Kind::Dynamo | Kind::PreGrad if self.stages(id, Kind::Backward).count() > 1 => return None,
            Kind::Dynamo | Kind::PreGrad | Kind::Joint => forwards().find(|&forward| forward > id)?,
            _ => forwards().rfind(|&forward| forward <= id)?,
        };
        let backward = self.stages(id, Kind::Backward).find(|&backward| backward > forward)?;
        let is_next = |other: GraphId| forward < other && other < backward;
        let starts_anew = self.stages(id, Kind::Joint).any(is_next) || self.stages(id, Kind::Dynamo).any(is_next);
        (!starts_anew).then_some((forward, backward))
    }
}

impl Saved {
    pub fn total(&self) -> Size {
        let mut total = Size::default();
        self.tensors.iter().for_each(|tensor| total += &tensor.size);
        total
    }
}

impl Store {
    /// The modules of `graph`, which is graph `id`, with what each keeps for backward in its compile.
    pub fn module_tree(&self, id: GraphId, graph: &Graph) -> Result<Tree> {
        let Some(saved) = self.saved(id)? else { return Ok(Tree::of(graph, None)) };
        Ok(Tree::of(graph, Some((&*self.graph(saved.forward)?, &saved.tensors))))
    }

    /// What the compile of graph `id` keeps for backward, if the dump has both of the graphs that say so.
    pub fn saved(&self, id: GraphId) -> Result<Option<Saved>> {
        let Some((forward, backward)) = self.forward_and_backward(id) else { return Ok(None) };
        let tensors = memory::saved_tensors(&*self.graph(forward)?, &self.parse(backward)?);
        Ok(tensors.map(|tensors| Saved { forward, tensors }))
    }
}
