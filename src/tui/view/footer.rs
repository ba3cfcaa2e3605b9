//! The bottom line: the prompt, a question, a message, or else the keys that matter here.

use crate::style::{Role, Styled};
use crate::text::width;
use crate::tui::action::Action::{self, *};
use crate::tui::layout::Pane;
use crate::tui::state::{State, Subject};

type Hint = (&'static [Action], &'static str);

const MOVE: Hint = (&[Down, Up], "move");
const BACK: Hint = (&[Close], "back");

/// The most useful first: those that do not fit are left out, except the last.
fn hints(state: &State) -> &'static [Hint] {
    match (state.overlays.last(), state.focus, &state.subject) {
        (Some(overlay), ..) if overlay.store.is_some() => {
            &[MOVE, (&[Open], "go there"), (&[Input, User], "scroll"), (&[Close], "close")]
        }
        (Some(_), ..) => &[(&[Down, Up], "scroll"), (&[Close], "close")],
        (_, Pane::Graphs, _) => {
            &[MOVE, (&[Open], "open"), (&[GoTo], "go to"), (&[NextPane], "pane"), (&[Quit], "quit")]
        }
        (_, Pane::Modules, _) => &[
            MOVE,
            (&[Input, User], "fold"),
            (&[Open], "its nodes"),
            (&[Saved], "saved tensors"),
            (&[Zoom], "zoom"),
            BACK,
        ],
        (_, Pane::Source, _) => &[
            MOVE,
            (&[Open], "the line's nodes"),
            (&[OuterFrame, InnerFrame], "frame"),
            (&[Edit], "edit"),
            (&[Search], "search"),
            BACK,
        ],
        (_, Pane::Log, _) => {
            &[MOVE, (&[Last], "follow"), (&[Open], "open graph"), (&[Search], "search"), (&[Zoom], "zoom"), BACK]
        }
        (_, _, Subject::Graph(_)) => &[
            MOVE,
            (&[Input, User], "input/user"),
            (&[Search], "search"),
            (&[Filter], "filter"),
            (&[Modules], "modules"),
            (&[PreviousGraph, NextGraph], "graph"),
            (&[NextPane], "pane"),
            (&[Open], "details"),
            (&[Trace], "trace"),
            (&[Diff], "diff"),
            (&[Log], "log"),
            (&[Edit], "edit"),
            (&[Quit], "quit"),
        ],
        (_, _, Subject::Event(_)) => &[
            (&[Down, Up], "scroll"),
            (&[Events], "next event"),
            (&[Back], "back"),
            (&[Log], "log"),
            (&[Edit], "edit"),
            (&[Quit], "quit"),
        ],
        (_, _, Subject::Document(_)) => &[
            MOVE,
            (&[Trace], "trace kernel"),
            (&[Search], "search"),
            (&[PreviousGraph, NextGraph], "graph"),
            (&[Quit], "quit"),
        ],
        _ => &[(&[Log], "log"), (&[Help], "help"), (&[Quit], "quit")],
    }
}

fn keys(state: &State, columns: usize) -> Styled {
    let hint = |(actions, what): &Hint| {
        let keys: Vec<&str> = actions.iter().map(|&action| state.settings.keymap.key(action)).collect();
        Styled::new(Role::Key, format!(" {}", keys.join("/"))).with(Role::Dim, format!(" {what} "))
    };
    let Some((last, others)) = hints(state).split_last() else { return Styled::default() };
    let (last, mut line) = (hint(last), Styled::default());
    for next in others.iter().map(hint) {
        if line.width() + next.width() + last.width() > columns {
            break;
        }
        line.append(&next);
    }
    line.and(&last)
}

fn quit_question(state: &State) -> Vec<Styled> {
    let stop = if state.settings.program.is_some() {
        "interrupt it, as Ctrl-C would"
    } else {
        "close the pipe, which may end it"
    };
    let choice = |key, what: &str| Styled::new(Role::Key, format!("   {key:4}")).with(Role::Plain, what);
    let ask = Styled::new(Role::Warning, " The program is still running.");
    vec![
        ask,
        choice("p", "quit, and pass its output through"),
        choice("c", &format!("quit, and {stop}")),
        choice("esc", "stay"),
    ]
}

/// The rows, which may cover the panes' last, and the column of the text cursor.
pub fn rows(state: &State) -> (Vec<Styled>, Option<u16>) {
    const MOST_ROWS: usize = 3;
    let columns = usize::from(state.layout.screen.width);
    let wrapped = |text: &Styled| {
        Styled::new(Role::Plain, " ").and(text).wrapped(columns).into_iter().take(MOST_ROWS).collect::<Vec<_>>()
    };
    if state.asking_to_quit {
        return (quit_question(state), None);
    }
    if let Some(prompt) = &state.prompt {
        let lead = 1 + width(prompt.label());
        let scrolled = prompt.input.visual_scroll(columns.saturating_sub(lead + 1));
        let line = Styled::new(Role::Key, format!(" {}", prompt.label()))
            .and(&Styled::new(Role::Plain, prompt.input.value()).skipping(scrolled));
        let hint = state.message.as_ref().unwrap_or(&prompt.hint);
        let above = wrapped(hint).into_iter().take(if hint.text().is_empty() { 0 } else { 2 });
        return (
            above.chain([line]).collect(),
            Some((lead + prompt.input.visual_cursor().saturating_sub(scrolled)) as u16),
        );
    }
    let question = state.question.as_ref().map(|what| {
        Styled::new(Role::Warning, format!("{what}… "))
            .with(Role::Dim, format!("({} stops it)", state.settings.keymap.key(Close)))
    });
    (state.message.as_ref().or(question.as_ref()).map_or_else(|| vec![keys(state, columns)], wrapped), None)
}
