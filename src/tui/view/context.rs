//! The nodes that end with the selected one, as torch's `get_node_context` gives them.

use super::{Panel, Size};
use crate::analysis::neighbours;
use crate::present::format_node;
use crate::style::{Role, Styled};
use crate::text::counted;
use crate::tui::action::Action;
use crate::tui::state::{GraphView, State};

pub fn panel(state: &State, view: &GraphView, size: Size) -> Panel {
    let count = state.settings.context;
    let ids =
        view.selected().map(|id| neighbours::window(&view.graph, id, count.min(size.rows()), 0)).unwrap_or_default();
    let lines: Vec<Styled> =
        ids.iter().map(|&id| format_node::line(&view.graph, id, size.columns() * size.rows())).collect();
    // Spare rows go to the selected node, and then to those before it.
    let mut spare = size.rows().saturating_sub(lines.len());
    let mut rows = Vec::new();
    for line in lines.into_iter().rev() {
        let mut wrapped = line.wrapped(size.columns());
        if wrapped.len() > spare + 1 {
            let rest = wrapped.drain(spare..).fold(Styled::default(), |rest, row| rest.and(&row));
            wrapped.push(rest);
        }
        spare -= wrapped.len() - 1;
        rows.splice(0..0, wrapped);
    }
    let keys = [Action::MoreContext, Action::LessContext].map(|action| state.settings.keymap.key(action)).join("/");
    let corner = Styled::new(Role::Dim, format!("{} {keys}", counted(count, "node")));
    Panel { rows, corner, ..Panel::titled("Context") }
}
