//! The module tree, with each module's node count, parameter bytes and bytes saved for backward.

use super::{Panel, Size};
use crate::present::modules;
use crate::style::{Role, Styled};
use crate::text::{clip, width};
use crate::tui::layout::Pane;
use crate::tui::state::State;

const HEADINGS: [&str; 3] = ["nodes", "params", "saved"];

pub fn panel(state: &State, size: Size) -> Panel {
    let Some((pane, tree)) = state.modules.as_ref().and_then(|pane| Some((pane, pane.tree.as_ref()?))) else {
        return Panel::titled("Modules");
    };
    let shown = pane.cursor.window(size.rows().saturating_sub(1), pane.len()).filter_map(|at| pane.measured_row(at));
    let shown: Vec<_> = shown
        .map(|row| {
            (
                &row.row,
                [0, 1, 2].map(|at| {
                    tree.columns
                        .get(at)
                        .map(|column| crate::present::figure::cell(column.measure, &row.figures[at]))
                        .unwrap_or_default()
                }),
            )
        })
        .collect();
    let widths = [0, 1, 2].map(|column| {
        let widest = shown.iter().map(|(_, figures)| width(&figures[column])).max().filter(|&widest| widest > 0);
        widest.map_or(0, |widest| widest.max(HEADINGS[column].len()).min(size.columns() / 5))
    });
    let with_figures = |label: Styled, role: Role, figures: [&str; 3]| {
        let cells = figures.into_iter().zip(widths).filter(|(_, width)| *width > 0);
        let cells: String = cells.map(|(figure, width)| format!(" {:>width$} ", clip(figure, width))).collect();
        label.fitted(size.columns().saturating_sub(width(&cells))).with(role, cells)
    };
    let mut rows = vec![with_figures(Styled::default(), Role::Dim, HEADINGS)];
    rows.extend(shown.iter().map(|(row, figures)| {
        let fold = if !row.has_children {
            ' '
        } else if pane.is_folded(row) {
            '▸'
        } else {
            '▾'
        };
        let label = Styled::new(Role::Dim, format!("{}{fold} ", " ".repeat(row.depth)))
            .and(&modules::label(&tree.tree, row, &row.name));
        with_figures(label.skipping(size.scrolled), Role::Tensor, figures.each_ref().map(String::as_str))
    }));
    let selected = (pane.cursor.at + 1).checked_sub(pane.cursor.top).filter(|_| state.focus == Pane::Modules);
    Panel { rows, selected, ..Panel::titled("Modules") }
}
