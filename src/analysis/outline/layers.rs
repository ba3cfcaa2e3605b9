//! The ways from one layer to another.

use super::{Outline, Section};
use crate::analysis::modules::placed_path;
use crate::model::{NodeId, Op};

impl Outline {
    /// The innermost layer that `row` is, or lies in.
    pub fn layer_at(&self, row: usize) -> Option<&Section> {
        self.section_at(row).into_iter().chain(self.around(row)).find(|section| section.is_layer)
    }

    /// The first layer after `row` and after the layer around it.
    pub fn layer_after(&self, row: usize) -> Option<&Section> {
        let end = self.layer_at(row).map_or(0, |layer| layer.positions.end);
        let later = &self.sections[self.sections.partition_point(|section| section.row <= row)..];
        later.iter().find(|section| section.is_layer && section.positions.start >= end)
    }

    /// The last layer before `row` and before the layer around it.
    pub fn layer_before(&self, row: usize) -> Option<&Section> {
        let start = self.layer_at(row).map_or(usize::MAX, |layer| layer.positions.start);
        let earlier = &self.sections[..self.sections.partition_point(|section| section.row < row)];
        earlier.iter().rfind(|section| section.is_layer && section.positions.end <= start)
    }

    /// The node that does in layer `other` what `node` does in `layer`: the same operation of the same submodule,
    /// and of several the one at the same place among them.
    pub fn same_node(&self, node: NodeId, layer: &Section, other: &Section) -> Option<NodeId> {
        let role = self.role(node, layer)?;
        let plays_role = |id: NodeId, layer: &Section| self.role(id, layer).as_ref() == Some(&role);
        let earlier = self.nodes_of(layer).iter().filter(|&&id| id < node && plays_role(id, layer)).count();
        self.nodes_of(other).iter().copied().filter(|&id| plays_role(id, other)).nth(earlier)
    }

    /// The node's module from the layer down, and its operation. Nothing for a guest.
    fn role(&self, id: NodeId, layer: &Section) -> Option<(String, &str)> {
        let node = &self.graph.nodes()[id];
        let layer_path = &**self.tree.paths.path(layer.heading.module()?);
        let module = placed_path(node).strip_prefix(layer_path)?.to_owned();
        let operation = match node.op {
            Some(Op::CallModule | Op::GetAttr) => node.target().strip_prefix(layer_path).unwrap_or_default(),
            _ => node.target(),
        };
        Some((module, operation))
    }
}
