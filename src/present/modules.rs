//! The rows of the module tree, and their figures.

use super::node::INFERRED;
use crate::analysis::memory::Size;
use crate::analysis::modules::{Figures, Row, Tree};
use crate::style::{Role, Styled};
use crate::text::{byte_size, grouped};

/// `~layers.0–31 ×32  Block`, with `text` as its name: the row's `path`, or its `name` where room is short.
pub fn label(tree: &Tree, row: &Row, text: &str) -> Styled {
    if let Some(call) = row.call {
        return Styled::new(Role::Dim, format!("call {}", u64::from(call) + 1));
    }
    let module = tree.module(row.modules[0]);
    let mut line = Styled::new(Role::Dim, if module.inferred { INFERRED } else { "" });
    line.push(Role::Module, if text.is_empty() { "(root)" } else { text });
    if row.repeats > 1 {
        line.push(Role::Number, format!(" ×{}", row.repeats));
    }
    if let Some(class) = module.class.as_deref().and_then(|class| class.rsplit('.').next()) {
        line.push(Role::Dim, format!("  {class}"));
    }
    if module.calls.len() > 1 {
        line.push(Role::Dim, format!("  {} calls", module.calls.len()));
    }
    line
}

/// `38.4 KiB`, `2048*s0 + 512 B`, or `?` if the dump does not say.
pub fn size(size: &Size) -> String {
    match (size.bytes(), size.expression()) {
        (Some(bytes), _) => byte_size(bytes),
        (None, Some(expression)) => format!("{expression} B"),
        (None, None) => "?".to_owned(),
    }
}

/// Nodes, parameter bytes and saved bytes. A size is empty where there is nothing.
pub fn figures(figures: &Figures) -> [String; 3] {
    let cell =
        |bytes: &Option<Size>| bytes.as_ref().filter(|bytes| bytes.bytes() != Some(0)).map(size).unwrap_or_default();
    [grouped(figures.nodes as u64), cell(&figures.parameters), cell(&figures.saved)]
}
