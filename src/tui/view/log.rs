//! The input's other lines, with each graph folded into one.

use super::{Panel, Size};
use crate::style::{Role, Styled};
use crate::tui::layout::Pane;
use crate::tui::state::State;

pub fn panel(state: &State, size: Size) -> Panel {
    let has_keys = state.focus == Pane::Log;
    let search = if has_keys { state.search.as_str() } else { "" };
    Panel {
        corner: Styled::new(Role::Dim, if state.log.is_following() { "following the end" } else { "" }),
        rows: state
            .log
            .lines
            .iter()
            .map(|line| line.text.skipping(size.scrolled).marking(search, Role::Match))
            .collect(),
        selected: has_keys.then_some(state.log.at),
        ..Panel::titled(if state.settings.program.is_some() { "Output" } else { "Log" })
    }
}
