//! All that is known of a node, with what its symbolic sizes stand for.

use super::Question;
use crate::answer::compiles;
use crate::model::NodeId;
use crate::present::compiles::symbols;
use crate::present::node;
use crate::style::{Role, Styled};
use crate::tui::overlay::Overlay;
use crate::tui::scene::{Request, Scene};
use crate::tui::selection::GraphView;

/// It needs another thread only if the compile's records must be read.
pub fn of_node(shown: &GraphView, id: NodeId, scene: &Scene) -> Request {
    let title = Styled::new(Role::Title, "Node");
    let mut lines = node::details(&shown.graph, id);
    if shown.graph.nodes()[id].value.as_ref().is_none_or(|value| value.symbols().is_empty()) {
        return Overlay::wrapped_text(title, &lines, &scene.layout).into();
    }
    let (workspace, graph_id, graph) = (shown.workspace.clone(), shown.id, shown.graph.clone());
    let width = scene.layout.inside(scene.layout.body).width.into();
    Request::Ask(Question::new("reading the compile's sizes", move |_| {
        lines.extend(symbols::facts(&compiles::symbols_of(&workspace, graph_id, &graph.nodes()[id])?));
        Ok(Overlay::text(title, lines.iter().flat_map(|line| line.wrapped(width)).collect()).into())
    }))
}
