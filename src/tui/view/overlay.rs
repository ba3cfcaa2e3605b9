//! A panel over the panes.

use super::{Panel, Size};
use crate::style::{Role, Styled};
use crate::text::grouped;
use crate::tui::state::Overlay;

/// `1–20 of 55`, if not all rows fit.
pub fn position(top: usize, size: Size, len: usize) -> Styled {
    let [first, last, all] = [top + 1, len.min(top + size.rows()), len].map(|number| grouped(number as u64));
    Styled::new(Role::Dim, if len > size.rows() { format!("{first}–{last} of {all}") } else { String::new() })
}

pub fn panel(overlay: &Overlay, size: Size) -> Panel {
    let Overlay { cursor, rows, .. } = overlay;
    Panel {
        title: overlay.title.clone(),
        corner: position(cursor.top, size, rows.len()),
        rows: cursor
            .window(size.rows(), rows.len())
            .map(|row| rows.line(row, size.columns() + size.scrolled).skipping(size.scrolled))
            .collect(),
        selected: cursor.at.checked_sub(cursor.top).filter(|_| overlay.store.is_some()),
    }
}
