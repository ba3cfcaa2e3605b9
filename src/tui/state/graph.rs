//! The graph on screen, its rows, and the selected node.

use std::sync::Arc;

use anyhow::Result;

use super::Cursor;
use crate::analysis::lines::LineIndex;
use crate::compile::Workspace as Store;
use crate::model::GraphId;
use crate::model::{Graph, Node, NodeId};
use crate::present::node::Columns;
use crate::present::outline::{self, OutlineRow as Row};

pub struct GraphView {
    /// The state of the inputs in which `id` means this graph.
    pub store: Store,
    pub id: GraphId,
    pub graph: Arc<Graph>,
    pub lines: Arc<LineIndex>,
    pub columns: Columns,
    pub measured: Vec<crate::measure::Measured>,
    pub cursor: Cursor,
    pub rows: Arc<Vec<Row>>,
    /// How many nodes pass the filter.
    pub passing: Option<usize>,
    /// The graph as it was before the last reload.
    pub before: Option<Arc<Graph>>,
    /// Where the next change of the filter starts from, if not from the selected node.
    pub anchor: Option<NodeId>,
    all_rows: Arc<Vec<Row>>,
}

impl GraphView {
    /// Does all the slow work, so it belongs in a job.
    pub fn load(store: Store, id: GraphId) -> Result<Self> {
        let graph = store.graph(id)?;
        let count = graph.nodes().len();
        if count > 0 {
            // Builds the table of users, which a frame would otherwise wait for.
            let _ = graph.users(NodeId::default());
        }
        let rows = Arc::new(outline::rows(&graph, graph.ids()));
        Ok(Self {
            lines: Arc::new(LineIndex::of(&graph)),
            columns: Columns::fitting(graph.nodes().iter(), Columns { name: 22, value: 20 }),
            measured: crate::answer::figures::columns(
                &store,
                id,
                &graph,
                crate::measure::View::Source,
                &Default::default(),
            )?
            .value,
            cursor: Cursor::default(),
            all_rows: rows.clone(),
            passing: None,
            before: None,
            anchor: None,
            store,
            id,
            graph,
            rows,
        })
    }

    pub fn first_call(&self) -> NodeId {
        self.graph.first(Node::is_call).unwrap_or_default()
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        self.graph.find_by_label(name)
    }

    pub fn node_at(&self, row: usize) -> Option<NodeId> {
        if let Row::Node(id) = self.rows.get(row)? { Some(*id) } else { None }
    }

    pub fn selected(&self) -> Option<NodeId> {
        self.node_at(self.cursor.at)
    }

    pub fn node(&self) -> Option<&Node> {
        self.selected().map(|id| &self.graph.nodes()[id])
    }

    pub fn step(&mut self, rows: isize) {
        self.cursor.step(rows, self.rows.len(), |row| !matches!(self.rows[row], Row::Heading(_)));
    }

    /// Selects node `id`, or the next one that the filter shows. Whether it was that very node.
    pub fn select(&mut self, id: NodeId) -> bool {
        let is_before = |row: &Row| match *row {
            Row::Node(other) => other < id,
            Row::Heading(next) => next <= id,
            Row::Unparsed(index) => self.graph.unparsed[index as usize].position <= id.index(),
        };
        self.cursor.at = self.rows.partition_point(is_before);
        self.step(0);
        self.selected() == Some(id)
    }

    /// Shows only `filtered`, which is how many nodes and their rows, or else all.
    pub fn show(&mut self, filtered: Option<(usize, Vec<Row>)>) {
        let selected = self.anchor.take().or(self.selected());
        self.passing = filtered.as_ref().map(|(count, _)| *count);
        self.rows = filtered.map_or_else(|| self.all_rows.clone(), |(_, rows)| Arc::new(rows));
        self.select(selected.unwrap_or_else(|| self.first_call()));
    }
}
