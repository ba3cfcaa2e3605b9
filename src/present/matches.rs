//! The nodes that a query found: listed under their source lines, or counted.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::node::{self, Columns};
use super::{listing, source};
use crate::model::{Frame, Graph, GraphInfo, Node, NodeId, Op};
use crate::store::GraphId;
use crate::style::{Role, Styled};
use crate::text::{byte_size, grouped};

/// A node as the JSON of `find` and `diff` names it.
#[derive(Serialize)]
pub struct NodePlace<'a> {
    graph: usize,
    name: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> NodePlace<'a> {
    pub fn new(graph: GraphId, node: &'a Node) -> Self {
        let frame = node.frame();
        Self {
            graph: graph + 1,
            name: &node.name,
            file: frame.map(|frame| &*frame.file),
            line: frame.map(|frame| frame.line),
        }
    }
}

/// `graph 3 (forward 0/0)`
pub fn graph_title(id: GraphId, info: &GraphInfo) -> Styled {
    Styled::new(Role::Title, format!("graph {}", id + 1)).with(Role::Dim, format!(" ({})", listing::stage(info)))
}

/// The comment that stands above the nodes of one source line.
pub fn source_comment(node: &Node, spell: impl Fn(&Frame) -> Arc<str>) -> Styled {
    match node.frame() {
        Some(frame) => Styled::new(Role::Dim, if node.backward { "  # gradient of " } else { "  # " })
            .and(&source::frame_line(frame, &spell(frame))),
        None => Styled::new(Role::Dim, "  # no source recorded"),
    }
}

/// A row for each of `nodes`, and a comment wherever the source line changes.
pub fn lines(graph: &Graph, nodes: &[NodeId], spell: impl Fn(&Frame) -> Arc<str>) -> Vec<Styled> {
    let columns = Columns::fitting(nodes.iter().map(|&id| &graph.nodes()[id]), Columns { name: 32, value: 28 });
    let (mut lines, mut last) = (Vec::new(), None);
    for &id in nodes {
        let this = &graph.nodes()[id];
        let place = this.frame().map(|frame| (frame, this.backward));
        if std::mem::replace(&mut last, place) != place {
            lines.push(source_comment(this, &spell));
        }
        lines.push(Styled::new(Role::Plain, "  ").and(&node::row(graph, id, columns, usize::MAX, node::SUMMARY_BYTES)));
    }
    lines
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    Line,
    Module,
    Op,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Key {
    Line { file: Option<Arc<str>>, line: Option<u32> },
    Module { module: Option<Arc<str>> },
    Op { op: Option<Arc<str>> },
}

#[derive(Serialize)]
pub struct Group {
    #[serde(flatten)]
    key: Key,
    count: u64,
    /// Of all results, if the size of each is known.
    bytes: Option<u64>,
    #[serde(skip)]
    first: (GraphId, Node),
}

/// How many nodes each line, module or operator has.
#[derive(Default)]
pub struct Tally(FxHashMap<Key, Group>);

impl Tally {
    pub fn of(by: By, id: GraphId, graph: &Graph, nodes: &[NodeId]) -> Self {
        let mut tally = Self::default();
        for node in nodes.iter().map(|&node| &graph.nodes()[node]) {
            let bytes = node.value.as_ref().and_then(|value| value.bytes());
            let key = Key::of(by, node);
            match tally.0.get_mut(&key) {
                Some(group) => group.add(1, bytes),
                None => drop(tally.0.insert(key.clone(), Group { key, count: 1, bytes, first: (id, node.clone()) })),
            }
        }
        tally
    }

    pub fn add(&mut self, other: Self) {
        for (key, more) in other.0 {
            self.0.entry(key).and_modify(|group| group.add(more.count, more.bytes)).or_insert(more);
        }
    }

    /// Largest first.
    pub fn groups(self) -> Vec<Group> {
        let mut groups: Vec<Group> = self.0.into_values().collect();
        groups.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.key.cmp(&b.key)));
        groups
    }
}

impl Key {
    fn of(by: By, node: &Node) -> Self {
        match by {
            By::Line => Self::Line {
                file: node.frame().map(|frame| frame.file.clone()),
                line: node.frame().map(|frame| frame.line),
            },
            By::Module => Self::Module { module: node.modules.last().map(|module| module.path.clone()) },
            By::Op if node.is_call() => Self::Op { op: node.target.clone() },
            By::Op => Self::Op { op: node.op.map(Op::name).map(Arc::from) },
        }
    }
}

impl Group {
    fn add(&mut self, count: u64, bytes: Option<u64>) {
        self.count += count;
        self.bytes = self.bytes.zip(bytes).and_then(|(sum, more)| sum.checked_add(more));
    }

    /// `    4   8.0 KiB  model.py:14 in forward  wide = x.float()`
    pub fn line(&self, spell: impl Fn(GraphId, &Frame) -> Arc<str>) -> Styled {
        let (graph, first) = &self.first;
        let label = match &self.key {
            Key::Line { .. } => first.frame().map(|frame| source::frame_line(frame, &spell(*graph, frame))),
            Key::Module { .. } => {
                first.modules.last().map(|call| node::module(&crate::model::ModuleCall { call: 0, ..call.clone() }, 0))
            }
            Key::Op { op } => op.as_deref().map(|op| Styled::new(Role::Target, node::short_target(op))),
        };
        Styled::new(Role::Number, format!("{:>9}", grouped(self.count)))
            .with(Role::Tensor, format!("{:>12}  ", self.bytes.map(byte_size).unwrap_or_default()))
            .and(&label.unwrap_or_else(|| Styled::new(Role::Dim, "(not known)")))
    }
}

/// Stands above the lines of the groups.
pub fn groups_heading(by: By) -> Styled {
    let name = match by {
        By::Line => "line",
        By::Module => "module",
        By::Op => "op",
    };
    Styled::new(Role::Dim, format!("{:>9}{:>12}  {name}", "nodes", "results"))
}
