//! Clicks select, a click on what is selected opens it, and the wheel moves in the pane under the pointer.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::State;
use crate::tui::layout::Pane;

const ROWS_A_NOTCH: isize = 3;

impl State {
    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => Some(ROWS_A_NOTCH),
            MouseEventKind::ScrollUp => Some(-ROWS_A_NOTCH),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        (self.message, self.jumps.user_has_acted) = (None, true);
        match (wheel, self.layout.hit(position)) {
            (Some(rows), _) if !self.overlays.is_empty() => self.step_overlay(rows),
            (None, _) if !self.overlays.is_empty() => self.click_overlay(position),
            (Some(rows), Some((pane, _))) => {
                // Without the keys, the source pane stays on the node's line.
                self.focus = if pane == Pane::Source { pane } else { self.focus };
                self.step(pane, rows);
            }
            (None, Some((pane, row))) => self.click(pane, row),
            (_, None) => {}
        }
    }

    fn click_overlay(&mut self, position: Position) {
        let row = self.overlays.last().and_then(|overlay| self.layout.row_in(self.overlay_area(overlay), position));
        match row.zip(self.overlays.last_mut().filter(|overlay| overlay.store.is_some())) {
            Some((row, overlay)) => {
                overlay.cursor.at = overlay.cursor.top + row;
                self.choose();
            }
            None => drop(self.overlays.pop()),
        }
    }

    fn click(&mut self, pane: Pane, row: Option<usize>) {
        let (cursor, header_rows) = match pane {
            Pane::Graphs => (Some(self.sidebar.cursor), 0),
            Pane::Modules => (self.modules.as_ref().map(|tree| tree.cursor), 1),
            Pane::Main => (self.main_cursor().copied(), 0),
            Pane::Source => (
                Some(self.source.cursor),
                self.listing().map_or(0, |listing| self.layout.rows(pane) - self.source_rows(&listing)),
            ),
            Pane::Log => (Some(super::Cursor { at: self.log.at, top: 0 }), 0),
            Pane::Context | Pane::Stack => return self.focus = Pane::Main,
        };
        let had_focus = std::mem::replace(&mut self.focus, pane) == pane;
        let Some((cursor, row)) = cursor.zip(row.and_then(|row| row.checked_sub(header_rows))) else { return };
        let aim = cursor.top + row;
        match pane {
            _ if aim == cursor.at && had_focus => return self.open_row(),
            Pane::Graphs => self.sidebar.cursor.at = aim,
            Pane::Modules => {
                if let Some(tree) = &mut self.modules {
                    tree.cursor.at = aim;
                }
            }
            Pane::Source => self.source.cursor.at = aim,
            Pane::Log => return self.log.at = aim.min(self.log.lines.len().saturating_sub(1)),
            _ => return self.go_to_row(aim),
        }
        self.step(pane, 0);
    }
}
