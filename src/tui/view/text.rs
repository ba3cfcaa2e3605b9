//! The main pane when it holds words: an event's message, or why there is no graph.

use super::{Panel, Size};
use crate::present::{empty, listing};
use crate::style::{Role, Styled};
use crate::tui::state::{EventView, State};

pub fn event(state: &State, view: &EventView, size: Size) -> Panel {
    let rows = view.rows[view.cursor.window(size.rows(), view.rows.len())]
        .iter()
        .map(|row| row.clone().marking(&state.search, Role::Match));
    let title = Styled::new(listing::event_role(view.event.kind), view.event.kind.label());
    let title = title.with(Role::Dim, format!(" {}", view.event.origin).trim_end());
    Panel {
        title,
        corner: super::overlay::position(view.cursor.top, size, view.rows.len()),
        rows: rows.collect(),
        selected: None,
    }
}

fn paragraphs<'a>(title: &str, lines: impl Iterator<Item = &'a str>, size: Size) -> Panel {
    let rows = lines.flat_map(|line| Styled::new(Role::Plain, format!(" {line}")).wrapped(size.columns()));
    Panel { rows: rows.collect(), ..Panel::titled(title) }
}

pub fn unreadable(cause: &str, size: Size) -> Panel {
    paragraphs("Cannot be read", cause.lines(), size)
}

pub fn no_graphs(state: &State, size: Size) -> Panel {
    let is_loading = state.status.as_ref().is_none_or(|status| status.scanning.is_some()) || state.loading.busy;
    let what = match &state.ending {
        Some(ending) if !is_loading => {
            return paragraphs("No graph was captured", [""].into_iter().chain(ending.why_nothing.lines()), size);
        }
        _ if state.settings.program.is_some() => {
            return paragraphs(
                "No graphs yet",
                ["", "Graphs appear here as the program compiles them."].into_iter(),
                size,
            );
        }
        _ if state.is_fed() => "No graphs yet; they appear here as they arrive.".to_owned(),
        _ if is_loading => return paragraphs("Nodes", ["", "Reading…"].into_iter(), size),
        _ if state.store.files().is_empty() && state.notices().next().is_some() => String::new(),
        _ => empty::what_was_read(&state.store, &state.settings.title),
    };
    paragraphs("No graphs", ["", &what, ""].into_iter().chain(empty::HOW_TO_MAKE_A_DUMP), size)
}
