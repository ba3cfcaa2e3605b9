//! The top line: the input, its state and the graph on screen; and below it, what is wrong with the input.

use crate::style::{Role, Styled};
use crate::text::{clip_start, counted, width};
use crate::tui::action::Action;
use crate::tui::questions::crash;
use crate::tui::scene::Scene;
use crate::tui::selection::Item;

const MOST_NOTICES: usize = 2;
const MOST_ROWS_A_NOTICE: usize = 3;

pub fn rows(scene: &Scene) -> Vec<Styled> {
    std::iter::once(top_line(scene)).chain(notices(scene)).collect()
}

pub fn notices(scene: &Scene) -> Vec<Styled> {
    let rows = |notice: &String| {
        let line = Styled::new(Role::Warning, format!(" ! {notice}"));
        line.wrapped(scene.layout.screen.width.into()).into_iter().take(MOST_ROWS_A_NOTICE)
    };
    scene.notices().iter().take(MOST_NOTICES).flat_map(rows).collect()
}

fn top_line(scene: &Scene) -> Styled {
    let columns = usize::from(scene.layout.screen.width);
    let right = events(scene).with(Role::Key, scene.key(Action::Help)).with(Role::Dim, " help ");
    let middle = selected_graph(scene);
    let activity = activity(scene).map(|text| format!(" · {text}")).unwrap_or_default();

    let title_room = columns.saturating_sub(right.width() + middle.width() + width(&activity) + 5).max(8);
    let title = clip_start(&scene.settings.title, title_room);
    let left = Styled::new(Role::Title, format!(" {title}")).with(Role::Dim, activity).with(Role::Plain, "  ");
    let centred = columns.saturating_sub(middle.width()) / 2;
    let latest_start = columns.saturating_sub(middle.width() + right.width() + 2);
    left.padded(centred.min(latest_start)).and(&middle).fitted(columns.saturating_sub(right.width())).and(&right)
}

fn activity(scene: &Scene) -> Option<String> {
    if scene.settings.program.is_some() {
        return Some(match &scene.inputs.ending {
            Some(ending) => format!("ended with status {}", ending.status),
            None => "running".to_owned(),
        });
    }
    if scene.is_fed() {
        return Some("receiving".to_owned());
    }
    let Some(status) = &scene.inputs.status else { return Some("scanning".to_owned()) };
    match status.scanning {
        Some((done, total)) => Some(format!("scanning {}%", done * 100 / total.max(1))),
        None if scene.settings.piped => Some("pipe closed".to_owned()),
        None if scene.settings.watching => Some("watching".to_owned()),
        None => None,
    }
}

fn selected_graph(scene: &Scene) -> Styled {
    let selection = &scene.selection;
    let dump = selection.workspace();
    let Some(id) = selection.item().and_then(Item::graph) else { return Styled::default() };
    let mut line = Styled::new(Role::Title, format!("{id}/{}", dump.graph_count()));
    line.push(Role::Plain, format!("  {}", dump.info(id).stage()));
    let loaded = selection.graph().filter(|_| !selection.is_loading());
    if selection.is_loading() && !selection.is_small() {
        line.push(Role::Warning, " · loading…");
    } else if let Some(nodes) = loaded.map(|view| view.graph.nodes().len()).or(dump.entry(id).nodes) {
        line.push(Role::Dim, format!(" · {}", counted(nodes, "node")));
    }
    line
}

/// The events are in the list of graphs too, but a narrow screen folds that away.
fn events(scene: &Scene) -> Styled {
    let dump = scene.selection.workspace();
    let key = Styled::new(Role::Key, scene.key(Action::Events));
    match dump.events().count() {
        0 => Styled::default(),
        _ if crash::last_error(dump).is_some() => key.with(Role::Error, " error  "),
        count => key.with(Role::Warning, format!(" {}  ", counted(count, "event"))),
    }
}
