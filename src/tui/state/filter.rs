//! Narrows the nodes on screen to those that match a query, or that a module made.

use std::sync::Arc;

use anyhow::Result;

use super::State;
use crate::analysis::modules::{self, ModuleRow as Row, Tree};
use crate::compile::Workspace as Store;
use crate::model::GraphId;
use crate::model::{Graph, NodeId};
use crate::present::outline;
use crate::query::Query;
use crate::tui::jobs::Lane;

#[derive(Clone)]
enum Test {
    Query(Arc<Query>),
    /// A row of the module tree, which may stand for several layers or for one call.
    Module {
        path: String,
        call: Option<u32>,
    },
}

#[derive(Clone)]
pub struct Filter {
    pub text: String,
    test: Test,
}

impl Filter {
    /// Nothing for an empty text.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        text.map(|text| Ok(Self { text: text.to_owned(), test: Test::Query(Arc::new(Query::parse(text)?)) }))
            .transpose()
    }

    pub fn of_module(row: &Row) -> Self {
        let call = row.call.map(|call| format!(" call {}", u64::from(call) + 1)).unwrap_or_default();
        Self { text: format!("{}{call}", row.path), test: Test::Module { path: row.path.clone(), call: row.call } }
    }

    pub fn is_query(&self) -> bool {
        matches!(self.test, Test::Query(_))
    }

    fn apply(&self, store: &Store, id: GraphId, graph: &Arc<Graph>) -> Result<(Vec<NodeId>, Option<String>)> {
        match &self.test {
            Test::Query(query) => crate::answer::find::in_graph(store, query, id, graph)
                .map(|found| (found.value, found.gaps.reasons().next().map(str::to_owned))),
            Test::Module { path, call } => {
                let tree = Tree::of(graph, None);
                let row = modules::rows(&tree).into_iter().find(|row| (&row.path, row.call) == (path, *call));
                Ok((row.map(|row| row.nodes(&tree, graph)).unwrap_or_default(), None))
            }
        }
    }
}

impl State {
    pub(super) fn set_filter(&mut self, filter: Option<Filter>) {
        self.set_filter_near(filter, None);
    }

    /// Selects the first node that passes from `anchor` on, or else from the selected one.
    pub(super) fn set_filter_near(&mut self, filter: Option<Filter>, anchor: Option<NodeId>) {
        self.filter = filter;
        if let Some((view, anchor)) = self.graph_mut().zip(anchor) {
            view.anchor = Some(anchor);
        }
        self.refilter(false);
    }

    /// Applies the filter to the graph on screen. With `keep_node`, it is dropped rather than hide the selected one.
    pub(super) fn refilter(&mut self, keep_node: bool) {
        let (Some(filter), Some(view)) = (self.filter.clone(), self.graph()) else {
            self.cancel(Lane::Filter);
            if let Some(view) = self.graph_mut().filter(|view| view.passing.is_some()) {
                view.show(None);
            }
            return;
        };
        let (store, id, graph) = (view.store.clone(), view.id, view.graph.clone());
        let kept = view.selected().filter(|_| keep_node);
        let work = move |_: &_| {
            let (nodes, gap) = filter.apply(&store, id, &graph)?;
            anyhow::Ok((nodes.len(), outline::rows(&graph, nodes.into_iter()), gap))
        };
        self.spawn(Lane::Filter, work, move |state, filtered| match (filtered, state.graph_mut()) {
            (Ok((count, rows, gap)), Some(view)) => {
                view.show(Some((count, rows)));
                if let Some(id) = kept {
                    state.select_node(id);
                }
                if let Some(gap) = gap {
                    state.warn(gap);
                }
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                state.set_filter(None);
                state.warn(format!("{error:#}"));
            }
        });
    }
}
