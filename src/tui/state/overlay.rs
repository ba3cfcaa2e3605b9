//! Panels over the panes: help, a node's details, and the results of a question.

use ratatui::layout::Rect;

use super::jumps::Target;
use super::{Cursor, State, cursor};
use crate::compile::Workspace as Store;
use crate::style::Styled;
use crate::tui::action::Action;

/// Only the rows on screen are formatted, so there may be very many.
pub trait Rows: Send {
    fn len(&self) -> usize;
    fn line(&self, row: usize, width: usize) -> Styled;
    fn target(&self, row: usize) -> Option<Target>;
}

impl Rows for Vec<(Styled, Option<Target>)> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn line(&self, row: usize, _: usize) -> Styled {
        self[row].0.clone()
    }

    fn target(&self, row: usize) -> Option<Target> {
        self[row].1
    }
}

type Choice = Box<dyn FnOnce(&mut State, Store, Target) + Send>;

pub struct Overlay {
    pub title: Styled,
    pub rows: Box<dyn Rows>,
    pub cursor: Cursor,
    /// The store that the rows' targets are in; absent if the rows are only to be read.
    pub store: Option<Store>,
    /// What choosing a row does, if not jump to it.
    pub on_choice: Option<Choice>,
    /// It takes the whole width and height, whatever its rows need.
    pub is_large: bool,
}

impl Overlay {
    pub fn text(title: Styled, lines: Vec<Styled>) -> Self {
        let rows: Vec<_> = lines.into_iter().map(|line| (line, None)).collect();
        Self { title, rows: Box::new(rows), cursor: Cursor::default(), store: None, on_choice: None, is_large: false }
    }

    /// Rows that lead to nodes of `store`.
    pub fn results(title: Styled, store: Store, rows: impl Rows + 'static) -> Self {
        let mut overlay = Self { rows: Box::new(rows), store: Some(store), ..Self::text(title, Vec::new()) };
        overlay.cursor.at = (0..overlay.rows.len()).find(|&row| overlay.rows.target(row).is_some()).unwrap_or(0);
        overlay
    }
}

impl State {
    /// The columns that an overlay's text may take.
    pub(super) fn overlay_width(&self) -> usize {
        usize::from(self.layout.inside(self.layout.body).width)
    }

    /// At the bottom, so that as much as possible of the panes stays in view.
    pub fn overlay_area(&self, overlay: &Overlay) -> Rect {
        let (body, chrome) = (self.layout.body, self.layout.body.height - self.layout.inside(self.layout.body).height);
        let needed = u16::try_from(overlay.rows.len().max(1)).unwrap_or(u16::MAX).saturating_add(chrome);
        let height = if overlay.is_large { body.height } else { needed.min(body.height) };
        Rect { y: body.bottom() - height, height, ..body }
    }

    fn overlay_rows(&self) -> usize {
        self.overlays.last().map_or(0, |overlay| self.layout.inside(self.overlay_area(overlay)).height.into())
    }

    pub(super) fn show_text(&mut self, title: Styled, lines: &[Styled]) {
        let width = self.overlay_width();
        self.push_overlay(Overlay::text(title, lines.iter().flat_map(|line| line.wrapped(width)).collect()));
    }

    pub(super) fn push_overlay(&mut self, overlay: Overlay) {
        self.scrolled = 0;
        self.overlays.push(overlay);
    }

    pub(super) fn step_overlay(&mut self, rows: isize) {
        let height = self.overlay_rows();
        let Some(Overlay { rows: list, cursor, store, .. }) = self.overlays.last_mut() else { return };
        if store.is_some() { cursor.step(rows, list.len(), |_| true) } else { cursor.scroll(rows, height, list.len()) }
    }

    /// Whether the overlay on top has used `action`.
    pub(super) fn act_in_overlay(&mut self, action: Action) -> bool {
        match (action, cursor::distance(action, self.overlay_rows())) {
            (_, Some(rows)) => self.step_overlay(rows),
            (Action::Open, _) => self.choose(),
            (Action::Input, _) => self.act(Action::ScrollLeft),
            (Action::User, _) => self.act(Action::ScrollRight),
            (Action::ScrollLeft | Action::ScrollRight | Action::Redraw | Action::Suspend, _) => return false,
            (Action::Close | Action::Quit | Action::Help | Action::Back | Action::Picture, _) => {
                self.overlays.pop();
                self.scrolled = 0;
            }
            _ => {
                self.overlays.clear();
                return false;
            }
        }
        true
    }

    pub(super) fn choose(&mut self) {
        let Some(overlay) = self.overlays.pop() else { return };
        let Some(store) = overlay.store.clone() else { return };
        let Some(target) =
            (overlay.cursor.at < overlay.rows.len()).then(|| overlay.rows.target(overlay.cursor.at)).flatten()
        else {
            return self.overlays.push(overlay);
        };
        self.scrolled = 0;
        if let Some(on_choice) = overlay.on_choice {
            return on_choice(self, store, target);
        }
        self.overlays.clear();
        let at = (0..overlay.cursor.at).filter_map(|row| overlay.rows.target(row)).count();
        self.jump_among(
            store,
            "result",
            (0..overlay.rows.len()).filter_map(|row| overlay.rows.target(row)).collect(),
            at,
        );
    }

    pub(super) fn settle_overlay(&mut self) {
        let height = self.overlay_rows();
        if let Some(overlay) = self.overlays.last_mut().filter(|overlay| overlay.store.is_some()) {
            overlay.cursor.keep_visible(height, overlay.rows.len());
        }
    }
}
