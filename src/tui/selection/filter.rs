//! Narrows the graph on screen to the nodes that match a query, or that a module made.

use std::sync::Arc;

use anyhow::Result;

use super::{Outline, Selection, Subject};
use crate::analysis::modules::{self, Tree};
use crate::answer::{Answer, find};
use crate::compile::Workspace;
use crate::model::{Graph, GraphId, NodeId};
use crate::query::Query;
use crate::tui::task::Task;

#[derive(Clone)]
pub struct Filter {
    pub text: String,
    test: Test,
}

#[derive(Clone)]
enum Test {
    Query(Arc<Query>),
    /// A row of the module tree, which may stand for several layers or for one call.
    Module {
        path: String,
        call: Option<u32>,
    },
}

impl Filter {
    /// Nothing for an empty text.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { text: text.to_owned(), test: Test::Query(Arc::new(Query::parse(text)?)) }))
    }

    /// Nothing for the root, which holds every node.
    pub(super) fn of_module(path: &str, call: Option<u32>) -> Option<Self> {
        let text = match call {
            Some(call) => format!("{path} call {}", u64::from(call) + 1),
            None if path.is_empty() => return None,
            None => path.to_owned(),
        };
        Some(Self { text, test: Test::Module { path: path.to_owned(), call } })
    }

    pub fn is_query(&self) -> bool {
        matches!(self.test, Test::Query(_))
    }

    fn apply(&self, workspace: &Workspace, id: GraphId, graph: &Arc<Graph>) -> Result<Answer<Vec<NodeId>>> {
        match &self.test {
            Test::Query(query) => find::in_graph(workspace, query, id, graph),
            Test::Module { path, call } => {
                let tree = Tree::of(graph, []);
                let row = modules::rows(&tree).into_iter().find(|row| row.path == *path && row.call == *call);
                Ok(row.map(|row| row.nodes(&tree, graph)).unwrap_or_default().into())
            }
        }
    }
}

#[derive(Default)]
pub struct Filtering {
    filter: Option<Filter>,
    task: Task<Answer<Outline>>,
    /// The first node that passes from here on is selected. Without it, that is from the selected node on.
    anchor: Option<NodeId>,
    /// The filter is dropped rather than hide the selected node.
    yields_to_node: bool,
}

impl Selection {
    pub fn filter(&self) -> Option<&Filter> {
        self.filtering.filter.as_ref()
    }

    pub fn set_filter(&mut self, filter: Option<Filter>, anchor: Option<NodeId>) {
        self.filtering.filter = filter;
        self.filtering.anchor = anchor;
        self.filtering.yields_to_node = false;
        self.start_filtering();
    }

    pub(super) fn filter_new_subject(&mut self, yields_to_node: bool) {
        self.filtering.anchor = None;
        self.filtering.yields_to_node = yields_to_node;
        self.start_filtering();
    }

    fn start_filtering(&mut self) {
        self.filtering.task.cancel();
        let Some(view) = self.graph() else { return };
        let Some(filter) = self.filtering.filter.clone() else {
            return self.show(view.whole.clone());
        };
        let workspace = view.workspace.clone();
        let id = view.id;
        let graph = view.graph.clone();
        self.filtering.task.start(&self.jobs, move |_| {
            let Answer { value: nodes, gaps } = filter.apply(&workspace, id, &graph)?;
            Ok(Answer { value: Outline::of(&graph, nodes.into_iter()), gaps })
        });
    }

    pub(super) fn poll_filter(&mut self) {
        match self.filtering.task.take() {
            None => {}
            Some(Ok(Answer { value: outline, gaps })) => {
                let kept = self.node().map(|(_, node)| node).filter(|_| self.filtering.yields_to_node);
                self.show(Arc::new(outline));
                if kept.is_some() {
                    self.select_node(kept);
                }
                if let Some(reason) = gaps.reasons().next() {
                    self.warn(reason);
                }
            }
            Some(Err(error)) => {
                self.set_filter(None, None);
                self.warn(format!("{error:#}"));
            }
        }
    }

    fn show(&mut self, outline: Arc<Outline>) {
        let Subject::Graph(view) = &mut self.subject else { return };
        let anchor = self.filtering.anchor.take().or(view.selected).unwrap_or_else(|| view.first_call());
        view.selected = outline.nearest(anchor);
        view.shown = outline;
    }
}
