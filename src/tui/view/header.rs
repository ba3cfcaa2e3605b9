//! The top line: the input, its state and the graph on screen; and below it, what is wrong with the input.

use crate::model::EventKind;
use crate::style::{Role, Styled};
use crate::text::{clip_start, counted};
use crate::tui::action::Action;
use crate::tui::state::{Item, State};

fn activity(state: &State) -> String {
    let scanning = state.status.as_ref().map(|status| status.scanning);
    match scanning {
        _ if state.settings.program.is_some() => state
            .ending
            .as_ref()
            .map_or_else(|| "running".to_owned(), |ending| format!("ended with status {}", ending.status)),
        _ if state.is_fed() => "receiving".to_owned(),
        None => "scanning".to_owned(),
        Some(Some((done, total))) => format!("scanning {}%", done * 100 / total.max(1)),
        Some(None) if state.settings.piped => "pipe closed".to_owned(),
        Some(None) if state.settings.watching => "watching".to_owned(),
        Some(None) => String::new(),
    }
}

fn subject(state: &State) -> Styled {
    let Some(id) = state.sidebar.selected.and_then(Item::graph) else { return Styled::default() };
    let mut line = Styled::new(Role::Title, format!("{id}/{}", state.store.graph_count()));
    line.push(Role::Plain, format!("  {}", state.store.info(id).stage()));
    let loaded = state.graph().filter(|_| !state.loading.busy).map(|view| view.graph.nodes().len());
    if state.loading.busy && !state.is_small() {
        line.push(Role::Warning, " · loading…");
    } else if let Some(nodes) = loaded.or(state.store.entry(id).nodes) {
        line.push(Role::Dim, format!(" · {}", counted(nodes, "node")));
    }
    line
}

/// The events are in the list of graphs, which a narrow screen folds away.
fn events(state: &State) -> Styled {
    let count = state.store.events().count();
    let failed = state.store.events().any(|id| state.store.event(id).1.event.kind == EventKind::Error);
    let key = state.settings.keymap.key(Action::Events);
    match count {
        0 => Styled::default(),
        _ if failed => Styled::new(Role::Key, key).with(Role::Error, " error  "),
        _ => Styled::new(Role::Key, key).with(Role::Warning, format!(" {}  ", counted(count, "event"))),
    }
}

pub fn rows(state: &State) -> Vec<Styled> {
    let width = usize::from(state.layout.screen.width);
    let right = events(state).with(Role::Key, state.settings.keymap.key(Action::Help)).with(Role::Dim, " help ");
    let (middle, activity) = (
        subject(state),
        Some(activity(state)).filter(|text| !text.is_empty()).map(|text| format!(" · {text}")).unwrap_or_default(),
    );
    let room = width.saturating_sub(right.width() + middle.width() + activity.chars().count() + 5).max(8);
    let left = Styled::new(Role::Title, format!(" {}", clip_start(&state.settings.title, room)))
        .with(Role::Dim, activity)
        .with(Role::Plain, "  ");
    let centre = width.saturating_sub(middle.width()) / 2;
    let line = left.padded(centre.min(width.saturating_sub(middle.width() + right.width() + 2))).and(&middle);
    let line = line.fitted(width.saturating_sub(right.width())).and(&right);
    std::iter::once(line).chain(state.notices().flat_map(|notice| state.notice_rows(notice))).collect()
}
