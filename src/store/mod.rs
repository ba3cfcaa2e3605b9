//! The index of all inputs, with a bounded cache of parsed graphs.

mod cache;
mod compiles;
mod crash;
mod dump;
mod kernel_nodes;
mod kernels;
mod lineage;
pub mod log;
mod open;
mod pairs;
mod saved;
mod search;
mod select;
mod stages;

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::cache::Cache;
pub use self::compiles::Compile;
pub use self::crash::Site;
pub use self::dump::{DocumentId, Dump, EventId, GraphId};
pub use self::kernels::Kernel;
pub use self::lineage::{Step, Trace};
pub use self::open::{Input, read_all};
pub use self::pairs::GraphPair;
pub use self::saved::Saved;
pub use self::search::Gap;
use crate::model::Graph;

/// How many nodes [`Store::for_each`] has in work at one time.
const NODES_AT_ONCE: usize = 100_000;

#[derive(Clone, Default)]
pub struct Store {
    dump: Arc<Dump>,
    cache: Arc<Cache>,
}

impl Deref for Store {
    type Target = Dump;

    fn deref(&self) -> &Dump {
        &self.dump
    }
}

impl Store {
    /// A store for a later state of the inputs. Graphs that are unchanged stay parsed.
    pub fn with(&self, dump: Dump) -> Self {
        Self { dump: Arc::new(dump), cache: self.cache.clone() }
    }

    /// The graph as its dump states it, parsed anew.
    pub fn parse(&self, id: GraphId) -> Result<Graph> {
        self.entry(id)
            .parse(&self.file_of(id).content)
            .with_context(|| format!("{}: cannot read graph {}", self.place_of(id), id + 1))
    }

    /// The graph with all that can be inferred of it.
    pub fn graph(&self, id: GraphId) -> Result<Arc<Graph>> {
        self.cache.get(self.entry(id), || self.parse_and_infer(id))
    }

    /// Runs `work` for each graph on all cores, and hands the results to `take` in order.
    pub fn for_each<T: Send>(
        &self,
        mut ids: &[GraphId],
        work: impl Fn(GraphId) -> Result<T> + Sync,
        mut take: impl FnMut(GraphId, T) -> Result<()>,
    ) -> Result<()> {
        while !ids.is_empty() {
            let mut nodes = 0;
            let fits = |id: &&GraphId| {
                let had_room = nodes < NODES_AT_ONCE;
                nodes += self.entry(**id).nodes.unwrap_or(1000).max(100);
                had_room
            };
            let batch;
            (batch, ids) = ids.split_at(ids.iter().take_while(fits).count());
            let results: Vec<Result<T>> = batch.par_iter().map(|&id| work(id)).collect();
            batch.iter().zip(results).try_for_each(|(&id, result)| take(id, result?))?;
        }
        Ok(())
    }

    /// From the scan where that could count them, and else from a parse.
    pub fn node_count(&self, id: GraphId) -> Result<usize> {
        self.entry(id).nodes.map_or_else(|| Ok(self.parse(id)?.nodes().len()), Ok)
    }
}
