//! A graph by the modules that made it.

mod paths;
mod rows;
mod tree;

pub use paths::{DEEPEST, ModuleId, Paths, ROOT, owner};
pub use rows::{Figures, Row, rows};
pub use tree::Tree;

use crate::model::{Graph, NodeId, Op};

/// The node whose stack torch's `first_call_function_nn_module_stack` gives.
pub fn first_call_in_a_module(graph: &Graph) -> Option<NodeId> {
    graph.nodes().iter().position(|node| node.op == Some(Op::CallFunction) && !node.modules.is_empty())
}
