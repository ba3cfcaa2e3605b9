//! The graphs, events and generated code, by compile.

use super::{Panel, Size};
use crate::model::Kind;
use crate::present::listing;
use crate::store::Dump;
use crate::style::{Role, Styled};
use crate::text::{clip_start, grouped};
use crate::tui::layout::Pane;
use crate::tui::state::{Item, SideRow, State};

/// Its name and, at the right edge, its size.
fn item(dump: &Dump, item: Item) -> (Styled, String) {
    match item {
        Item::Graph(id) => {
            let (info, size) =
                (dump.info(id), dump.entry(id).nodes.map(|nodes| grouped(nodes as u64)).unwrap_or_default());
            let label = match dump.parent(id) {
                Some(_) => format!("└ {}", info.name),
                None if matches!(info.kind, Kind::Fx | Kind::TorchScript | Kind::PreGrad | Kind::PostGrad) => {
                    listing::short_name(info).trim_end_matches("_graph").to_owned()
                }
                None => info.kind.name().to_owned(),
            };
            (Styled::new(Role::Plain, label), if info.complete { size } else { format!("cut {size}") })
        }
        Item::Event(id) => {
            let event = &dump.event(id).1.event;
            let line = event.place.as_ref().map(|frame| format!(":{}", frame.line)).unwrap_or_default();
            (Styled::new(listing::event_role(event.kind), format!("! {}", event.kind.label())), line)
        }
        Item::Document(_) => (Styled::new(Role::Plain, "generated code"), String::new()),
    }
}

pub fn panel(state: &State, size: Size) -> Panel {
    let (sidebar, dump, columns) = (&state.sidebar, &*state.store, size.columns());
    let row = |row: &SideRow| match *row {
        SideRow::File(file) => Styled::new(Role::Place, clip_start(&dump.files()[file].label.name, columns)),
        SideRow::Compile(index) => {
            let origin = dump.compiles()[index].origin.to_string();
            Styled::new(Role::Title, if origin.is_empty() { "·" } else { &origin })
        }
        SideRow::Item(entry) => {
            let (name, figure) = item(dump, entry);
            let line = Styled::new(Role::Mark, if sidebar.selected == Some(entry) { "▸ " } else { "  " }).and(&name);
            line.fitted(columns.saturating_sub(figure.len() + 1)).with(Role::Dim, format!(" {figure}"))
        }
    };
    let rows = sidebar.rows[sidebar.cursor.window(size.rows(), sidebar.rows.len())].iter().map(row).collect();
    let selected = sidebar.cursor.at.checked_sub(sidebar.cursor.top).filter(|_| state.focus == Pane::Graphs);
    Panel { rows, selected, ..Panel::titled("Graphs") }
}
