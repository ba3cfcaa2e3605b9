//! A graph's rows: its nodes under their module headings, and the lines that could not be read.

use super::node;
use crate::model::{Graph, ModuleCall, NodeId, Unparsed};
use crate::style::{Role, Styled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutlineRow {
    /// The module of this node, which is the next row.
    Heading(NodeId),
    Node(NodeId),
    /// A position in [`Graph::unparsed`].
    Unparsed(u32),
}

/// The rows for `shown`, which are in order.
pub fn rows(graph: &Graph, shown: impl Iterator<Item = NodeId>) -> Vec<OutlineRow> {
    let mut rows = Vec::new();
    let mut unparsed = graph.unparsed.iter().zip(0..).peekable();
    let mut current = ("", 0);
    for id in shown {
        while let Some((_, index)) = unparsed.next_if(|(line, _)| line.position <= id.index()) {
            rows.push(OutlineRow::Unparsed(index));
        }
        let node = &graph.nodes()[id];
        let module = node.modules.last().map_or(("", 0), |module| (&*module.path, module.call));
        // Placeholders come first whatever their module, so headings would only part them.
        if module != current && node.op != Some(crate::model::Op::Placeholder) {
            current = module;
            rows.push(OutlineRow::Heading(id));
        }
        rows.push(OutlineRow::Node(id));
    }
    rows.extend(unparsed.map(|(_, index)| OutlineRow::Unparsed(index)));
    rows
}

pub fn heading(graph: &Graph, id: NodeId) -> Styled {
    let line = Styled::new(Role::Dim, "▾ ");
    match graph.nodes()[id].modules.last() {
        Some(module) => line.and(&node::module(module, 0)),
        None if graph.nodes()[id].op == Some(crate::model::Op::Output) => {
            line.and(&node::module(&ModuleCall::default(), 0))
        }
        None => line.with(Role::Dim, "(root, or not known)"),
    }
}

pub fn unparsed(line: &Unparsed) -> Styled {
    Styled::new(Role::Warning, "? ").with(Role::Dim, &line.text)
}

/// `cut off · 2 lines not understood`, or nothing for a whole graph.
pub fn damage(graph: &Graph) -> Option<String> {
    let flaw = graph.info.flaw().map(|flaw| flaw.description().to_owned());
    let unread = graph.unparsed.first().map(|first| {
        let place = first.line.map(|line| format!(", from line {line}")).unwrap_or_default();
        format!("{} not understood{place}", crate::text::counted(graph.unparsed.len(), "line"))
    });
    Some(flaw.into_iter().chain(unread).collect::<Vec<_>>().join(" · ")).filter(|text| !text.is_empty())
}
