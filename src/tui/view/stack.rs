//! The selected node's `nn_module_stack`, outermost first.

use super::{Panel, Size};
use crate::present::node::{self, INFERRED};
use crate::style::{Role, Styled};
use crate::text::width;
use crate::tui::state::GraphView;

pub fn panel(view: &GraphView, size: Size) -> Panel {
    let modules = view.node().map_or(&[][..], |node| &node.modules);
    let shown = &modules[modules.len().saturating_sub(size.rows())..];
    let widest =
        shown.iter().map(|module| width(&module.path) + usize::from(module.certainty.is_inferred())).max().unwrap_or(0);
    let mut rows: Vec<Styled> = shown.iter().map(|module| node::module(module, widest)).collect();
    if rows.is_empty() && view.node().is_some() {
        rows.push(Styled::new(Role::Dim, "the root module, or not known"));
    }
    let inferred = modules.iter().any(|module| module.certainty.is_inferred());
    let corner = Styled::new(Role::Dim, if inferred { format!("{INFERRED} inferred") } else { String::new() });
    Panel { rows, corner, ..Panel::titled("Module stack") }
}
