//! Generated code, highlighted.

use super::{Panel, Size};
use crate::present::source;
use crate::style::{Role, Styled};
use crate::tui::state::{DocumentView, State};

pub fn panel(state: &State, view: &DocumentView, size: Size) -> Panel {
    let (entry, count) = (view.store.document(view.id).1, view.text.line_count());
    let digits = count.to_string().len();
    let row = |row: usize| {
        let number = row as u32 + 1;
        let code = source::code(view.text.line(number).unwrap_or_default(), state.highlights.inks(&view.text, number));
        Styled::new(Role::Dim, format!("{number:>digits$} "))
            .and(&code.skipping(size.scrolled).marking(&state.search, Role::Match))
    };
    Panel {
        title: Styled::new(Role::Title, &entry.name).with(Role::Dim, format!(" {}", entry.origin)),
        corner: Styled::new(Role::Dim, format!("{}/{count}", view.cursor.at + 1)),
        rows: view.cursor.window(size.rows(), count as usize).map(row).collect(),
        selected: view.cursor.at.checked_sub(view.cursor.top),
    }
}
