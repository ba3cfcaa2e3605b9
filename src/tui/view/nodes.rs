//! The nodes under their module headings, with the selected one's inputs and users marked.

use super::{Panel, Size};
use crate::model::NodeId;
use crate::present::listing;
use crate::present::node::{self, Columns, SUMMARY_BYTES};
use crate::present::outline::{self, OutlineRow as Row};
use crate::style::{Role, Styled};
use crate::text::{clip, grouped};
use crate::tui::action::Action;
use crate::tui::layout::Pane;
use crate::tui::state::{GraphView, State};

fn mark(view: &GraphView, id: NodeId) -> Styled {
    let reads = |reader: NodeId, read: NodeId| view.graph.nodes()[reader].inputs().any(|input| input == read);
    match view.selected() {
        Some(selected) if selected == id => Styled::new(Role::Mark, "▶ "),
        Some(selected) if reads(selected, id) => Styled::new(Role::Input, "↑ "),
        Some(selected) if reads(id, selected) => Styled::new(Role::User, "↓ "),
        _ => Styled::new(Role::Plain, "  "),
    }
}

fn title(state: &State, view: &GraphView) -> Styled {
    let mut title = Styled::new(Role::Title, "Nodes");
    match state.filter.as_ref().zip(view.passing) {
        Some((filter, count)) => {
            title.push(Role::Key, format!(" · {}", clip(&filter.text, 40)));
            title.push(
                Role::Plain,
                format!(" · {} of {}", grouped(count as u64), grouped(view.graph.nodes().len() as u64)),
            );
        }
        None => title.push(Role::Dim, format!(" · {}", clip(listing::short_name(&view.graph.info), 32))),
    }
    if let Some(damage) = outline::damage(&view.graph) {
        title.push(Role::Warning, format!(" · {damage}"));
    }
    title
}

pub fn panel(state: &State, view: &GraphView, size: Size) -> Panel {
    let (graph, columns) = (&*view.graph, size.columns());
    let fitted = Columns { name: view.columns.name.min(columns / 4), value: view.columns.value.min(columns / 4) };
    let row = |row: &Row| match *row {
        Row::Heading(id) => outline::heading(graph, id),
        Row::Unparsed(index) => outline::unparsed(&graph.unparsed[index as usize]).skipping(size.scrolled),
        Row::Node(id) => {
            let line = node::row(graph, id, fitted, columns * 3 / 5, SUMMARY_BYTES + size.scrolled);
            mark(view, id).and(&line.skipping(size.scrolled))
        }
    };
    let window = view.cursor.window(size.rows(), view.rows.len());
    let mut rows: Vec<Styled> =
        view.rows[window].iter().map(|entry| row(entry).marking(&state.search, Role::Match)).collect();
    if rows.is_empty() {
        let note = match view.passing {
            Some(_) => format!("  no node matches; {} searches all graphs", state.settings.keymap.key(Action::Find)),
            None => "  this graph has no nodes".to_owned(),
        };
        rows.push(Styled::new(Role::Dim, note));
    }
    // Without a pane for the module stack, the frame names the module, whose heading may have scrolled away.
    let module = view.node().and_then(|node| node.modules.last()).filter(|_| state.layout.rows(Pane::Stack) == 0);
    let corner = module.map(|module| node::module(module, 0)).unwrap_or_default();
    let selected = view.cursor.at.checked_sub(view.cursor.top).filter(|_| !view.rows.is_empty());
    Panel { title: title(state, view), corner, rows, selected }
}
