//! The source around the selected node's line.

use super::{Panel, Size};
use crate::present::source;
use crate::style::{Role, Styled};
use crate::text::{file_name, width};
use crate::tui::layout::Pane;
use crate::tui::state::State;

/// Which frame of how many this is, or whose.
fn corner(state: &State) -> Styled {
    let Some((node, view)) = state.source_node().zip(state.graph()) else { return Styled::default() };
    let text = match state.frame_position(&node.stack) {
        _ if view.node().is_some_and(|selected| !std::ptr::eq(selected, node)) => {
            format!("where {} reads it", node.name)
        }
        Some(at) if node.stack.len() > 1 => format!("frame {} of {}", at + 1, node.stack.len()),
        _ => String::new(),
    };
    Styled::new(
        Role::Dim,
        if node.backward { format!("gradient of this line {text}").trim_end().to_owned() } else { text },
    )
}

pub fn panel(state: &State, size: Size) -> Panel {
    let Some(listing) = state.listing() else {
        let is_unselected = state.graph().is_some_and(|view| view.node().is_none());
        let note = if state.has_source() || is_unselected { "" } else { "the dump records no source for this" };
        return Panel { rows: vec![Styled::new(Role::Dim, note)], ..Panel::titled("Source") };
    };
    let function = listing.file.and_then(|file| file.function_at(listing.marked));
    let name = function.as_ref().map(|function| function.name.as_str()).or(listing.frame.function.as_deref());
    let mut title = Styled::new(Role::Place, format!("{}:{}", file_name(&listing.frame.file), listing.marked));
    if let Some(name) = name {
        title.push(Role::Title, format!(" · {name}"));
    }

    let (margins, cursor) = (state.margins(&listing), state.source.cursor);
    let near = state.graph().and_then(|view| view.selected()).unwrap_or_default();
    let lines: Vec<(u32, &str)> =
        cursor.window(state.source_rows(&listing), listing.len()).filter_map(|row| listing.line(row)).collect();
    // Room is short, so the indentation that all rows share is left out.
    let shared_indent = lines
        .iter()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(_, text)| text.len() - text.trim_start_matches(' ').len())
        .min();
    let row = |&(number, text): &(u32, &str)| {
        let inks = listing.file.and_then(|file| state.highlights.inks(file, number));
        let code = source::code(text, inks).skipping(shared_indent.unwrap_or(0) + size.scrolled);
        let line = margins.left(number, number == listing.marked).and(&if state.focus == Pane::Source {
            code.marking(&state.search, Role::Match)
        } else {
            code
        });
        match state
            .graph()
            .and_then(|view| margins.result(&view.graph, listing.lines, number, near))
            .filter(|result| width(result) * 3 < size.columns())
        {
            Some(result) => line.fitted(size.columns() - width(&result) - 1).with(Role::Tensor, format!(" {result}")),
            None => line,
        }
    };
    let note = source::drift_note(listing.resolved, listing.frame.line);
    let selected =
        (cursor.at + usize::from(note.is_some())).checked_sub(cursor.top).filter(|_| state.focus == Pane::Source);
    Panel { title, corner: corner(state), rows: note.into_iter().chain(lines.iter().map(row)).collect(), selected }
}
