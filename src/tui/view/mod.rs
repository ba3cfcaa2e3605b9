//! Draws the state, one file a pane. A pane only says what its rows are; this file paints them.

mod context;
mod document;
mod footer;
mod graphs;
mod header;
mod log;
mod modules;
mod nodes;
mod overlay;
mod source;
mod stack;
mod text;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Block, Borders, Clear, Widget};

use super::layout::Pane;
use super::state::{State, Subject};
use crate::style::{Role, Styled};

#[derive(Default)]
struct Panel {
    title: Styled,
    /// Right-aligned in the frame, as far as the title leaves room.
    corner: Styled,
    rows: Vec<Styled>,
    selected: Option<usize>,
}

impl Panel {
    fn titled(title: &str) -> Self {
        Self { title: Styled::new(Role::Title, title), ..Self::default() }
    }
}

pub fn draw(frame: &mut Frame<'_>, state: &State) {
    // For a moment after a resize, the layout is for the old size.
    let fits = frame.area().union(state.layout.screen) == frame.area();
    if !fits || state.layout.screen.is_empty() {
        return;
    }
    let mut painter = Painter { buffer: frame.buffer_mut(), state };
    for (row, line) in header::rows(state).iter().enumerate() {
        painter.line(state.layout.screen, row, line, Style::new());
    }
    for &(pane, area) in &state.layout.panes {
        let has_keys = pane == state.focus && state.overlays.is_empty();
        let size = Size { area: state.layout.inside(area), scrolled: if has_keys { state.scrolled } else { 0 } };
        painter.panel(area, &panel(state, pane, size), has_keys);
    }
    for top in &state.overlays {
        let area = state.overlay_area(top);
        painter.panel(
            area,
            &overlay::panel(top, Size { area: state.layout.inside(area), scrolled: state.scrolled }),
            true,
        );
    }
    let (rows, cursor) = footer::rows(state);
    let screen = state.layout.screen;
    let area = Rect { y: screen.height.saturating_sub(rows.len() as u16), ..screen }.intersection(screen);
    Clear.render(area, painter.buffer);
    rows.iter().enumerate().for_each(|(row, line)| painter.line(area, row, line, Style::new()));
    if let Some(column) = cursor {
        frame.set_cursor_position((column, screen.height - 1));
    }
}

/// The room that a pane has for its rows.
#[derive(Clone, Copy)]
struct Size {
    area: Rect,
    /// Characters scrolled off to the left.
    scrolled: usize,
}

impl Size {
    fn columns(self) -> usize {
        self.area.width.into()
    }

    fn rows(self) -> usize {
        self.area.height.into()
    }
}

fn panel(state: &State, pane: Pane, size: Size) -> Panel {
    match (pane, &state.subject) {
        (Pane::Graphs, _) => graphs::panel(state, size),
        (Pane::Modules, _) => modules::panel(state, size),
        (Pane::Log, _) => log::panel(state, size),
        (Pane::Source, _) => source::panel(state, size),
        (Pane::Context, Subject::Graph(view)) => context::panel(state, view, size),
        (Pane::Stack, Subject::Graph(view)) => stack::panel(view, size),
        (Pane::Context | Pane::Stack, _) => Panel::default(),
        (Pane::Main, Subject::Graph(view)) => nodes::panel(state, view, size),
        (Pane::Main, Subject::Document(view)) => document::panel(state, view, size),
        (Pane::Main, Subject::Event(view)) => text::event(state, view, size),
        (Pane::Main, Subject::Unreadable(cause)) => text::unreadable(cause, size),
        (Pane::Main, Subject::Nothing) => text::no_graphs(state, size),
    }
}

struct Painter<'a> {
    buffer: &'a mut Buffer,
    state: &'a State,
}

impl Painter<'_> {
    fn line(&mut self, area: Rect, row: usize, line: &Styled, over: Style) {
        let Some(y) = u16::try_from(row).ok().filter(|&row| row < area.height).map(|row| area.y + row) else { return };
        self.buffer.set_style(Rect { y, height: 1, ..area }, over);
        // Reversed, each colour would be a patch of background.
        let is_reversed = over.add_modifier.contains(ratatui::style::Modifier::REVERSED);
        let mut x = area.x;
        for (role, text) in line.clone().clipped(area.width.into()).pieces() {
            let own = self.state.theme.style(role);
            let style = match role {
                Role::Match => over.patch(own),
                _ if is_reversed => over,
                _ => own.patch(over),
            };
            x = self.buffer.set_stringn(x, y, text, usize::from(area.right() - x), style).0;
        }
    }

    fn panel(&mut self, area: Rect, panel: &Panel, has_keys: bool) {
        let (layout, theme) = (&self.state.layout, &self.state.theme);
        let edge = if has_keys { Role::Focus } else { Role::Border };
        let borders = if layout.framed { Borders::ALL } else { Borders::TOP };
        // A heavy frame says where the keys are, also without colour.
        let lines = if has_keys { ratatui::symbols::border::THICK } else { ratatui::symbols::border::PLAIN };
        Clear.render(area, self.buffer);
        Block::new().borders(borders).border_set(lines).border_style(theme.style(edge)).render(area, self.buffer);

        let top = Rect { x: area.x + 1, width: area.width.saturating_sub(2), height: 1, ..area };
        let spaced = |text: &Styled| Styled::new(Role::Plain, " ").and(text).with(Role::Plain, " ");
        let (title, corner) = (spaced(&panel.title), spaced(&panel.corner));
        self.heading(Rect { width: top.width.min(title.width() as u16), ..top }, &title);
        if let Some(spare) =
            usize::from(top.width).checked_sub(title.width() + corner.width()).filter(|_| corner.width() > 2)
        {
            self.heading(
                Rect { x: top.x + (title.width() + spare) as u16, width: corner.width() as u16, ..top },
                &corner,
            );
        }
        for (row, line) in panel.rows.iter().enumerate() {
            let over = if panel.selected == Some(row) { theme.style(Role::Selected) } else { Style::new() };
            self.line(layout.inside(area), row, line, over);
        }
    }

    fn heading(&mut self, area: Rect, text: &Styled) {
        Clear.render(area, self.buffer);
        self.line(area, 0, text, Style::new());
    }
}
