//! A selected row, and the window around it.

use crate::tui::action::Action;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    pub at: usize,
    pub top: usize,
}

/// How many rows `action` moves in a pane of `height`.
pub fn distance(action: Action, height: usize) -> Option<isize> {
    let page = height.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Down => 1,
        Action::Up => -1,
        Action::PageDown => page,
        Action::PageUp => -page,
        Action::HalfPageDown => (page + 1) / 2,
        Action::HalfPageUp => -(page + 1) / 2,
        Action::First => -isize::MAX,
        Action::Last => isize::MAX,
        _ => return None,
    })
}

impl Cursor {
    /// Moves by `rows` among `len`, and on to the nearest row that is `selectable`.
    pub fn step(&mut self, rows: isize, len: usize, selectable: impl Fn(usize) -> bool) {
        let Some(last) = len.checked_sub(1) else { return };
        let aim = self.at.saturating_add_signed(rows).min(last);
        let (down, up) = (|| (aim..len).find(|&row| selectable(row)), || (0..=aim).rfind(|&row| selectable(row)));
        self.at = if rows < 0 { up().or_else(down) } else { down().or_else(up) }.unwrap_or(aim);
        if rows.abs() > 3 {
            self.top = self.top.saturating_add_signed(rows).min(last);
        }
    }

    /// For text in which no row is selected.
    pub fn scroll(&mut self, rows: isize, height: usize, len: usize) {
        self.top = self.top.saturating_add_signed(rows).min(len.saturating_sub(height));
        self.at = self.top;
    }

    /// Scrolls just enough to keep some rows around the selected one; after a far jump, centres it.
    pub fn keep_visible(&mut self, height: usize, len: usize) {
        self.at = self.at.min(len.saturating_sub(1));
        if self.at + 3 < self.top || self.at > self.top + height + 2 {
            self.top = self.at.saturating_sub(height / 3);
        }
        let margin = (height / 4).min(2);
        let lowest_top = (self.at + margin + 1).saturating_sub(height.max(1));
        self.top = self.top.min(self.at.saturating_sub(margin)).max(lowest_top).min(len.saturating_sub(height));
    }

    pub fn window(&self, height: usize, len: usize) -> std::ops::Range<usize> {
        self.top.min(len)..len.min(self.top + height)
    }
}
