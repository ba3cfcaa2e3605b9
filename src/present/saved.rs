//! What is saved for backward, as a table.

use std::sync::Arc;

use super::table::table;
use super::{modules, node};
use crate::analysis::memory::SavedTensor;
use crate::model::{Frame, Graph};
use crate::store::{GraphId, Saved};
use crate::style::{Role, Styled};
use crate::text::counted;

/// A row of headings, and then one for each of the tensors.
pub fn rows(saved: &Saved, forward: &Graph, spell: impl Fn(&Frame) -> Arc<str>) -> Vec<Styled> {
    let cells = |saved: &SavedTensor| {
        let tensor = &forward.nodes()[saved.node];
        vec![
            Styled::new(Role::Plain, modules::size(&saved.size)),
            Styled::new(Role::Node, &tensor.name),
            Styled::new(Role::Tensor, node::value(tensor)),
            tensor.frame().map(|frame| Styled::new(Role::Place, &*spell(frame))).unwrap_or_default(),
            tensor.modules.last().map(|call| node::module(call, 0)).unwrap_or_default(),
            Styled::new(Role::Plain, tensor.frame().and_then(|frame| frame.code.as_deref()).unwrap_or_default()),
        ]
    };
    table(&["size", "node", "value", "place", "module", "code"], 0..1, saved.tensors.iter().map(cells).collect())
}

/// `38.4 KiB in 24 tensors of graph 3`
pub fn summary(saved: &Saved) -> Styled {
    let (total, count) = (modules::size(&saved.total()), counted(saved.tensors.len(), "tensor"));
    Styled::new(Role::Title, format!("{total} in {count} of graph {}", saved.forward + 1))
}

pub fn why_unknown(id: GraphId) -> String {
    format!("graph {} has no one pair of a forward and a backward graph; TORCH_LOGS=aot_graphs prints them", id + 1)
}
