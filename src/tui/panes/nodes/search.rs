//! What a search of the node list looks at.

use crate::model::{Graph, NodeId};
use crate::present::node;
use crate::present::outline::OutlineRow;
use crate::tui::list::{Rows, contains_word};
use crate::tui::selection::Outline;

impl Rows for Outline {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn contains(&self, row: usize, word: &str) -> bool {
        match self.rows[row] {
            OutlineRow::Node(id) => node_contains(&self.graph, id, word),
            OutlineRow::Heading(id) => contains_word(self.graph.nodes()[id].module_path(), word),
            OutlineRow::Unparsed(index) => contains_word(&self.graph.unparsed[index as usize].text, word),
        }
    }

    fn is_heading(&self, row: usize) -> bool {
        matches!(self.rows[row], OutlineRow::Heading(_))
    }
}

/// Looks at all that the row shows but its inputs: a search for a name should find the node, not its users.
fn node_contains(graph: &Graph, id: NodeId, word: &str) -> bool {
    let node = &graph.nodes()[id];
    let constants = graph.constants(node).filter(|argument| !argument.starts_with(['(', '[']));
    let mut texts = [&node.name, node::label(node), node.target()].into_iter().chain(constants);
    texts.any(|text| contains_word(text, word)) || (node.value.is_some() && contains_word(&node::value(node), word))
}
