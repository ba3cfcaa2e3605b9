//! A drawing as a Mermaid flowchart. Nodes are numbered, so outside text stands only inside labels.

use std::io::{self, Write};

use super::drawing::{Drawing, Shape};

/// Mermaid's `maxEdges`, unless the page that draws it sets another.
pub const MOST_EDGES: usize = 500;

/// A label may hold HTML, Markdown, formulas and directives, so all but harmless characters become entity codes.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_alphanumeric() || !c.is_ascii() || " _.,()[]=+-/'".contains(c) {
            out.push(c);
        } else {
            out.push_str(&format!("#{};", u32::from(c)));
        }
    }
    out
}

pub fn write(out: &mut dyn Write, drawing: &Drawing) -> io::Result<()> {
    writeln!(out, "flowchart TD\n  %% {}", escaped(&drawing.title))?;
    for (number, group) in drawing.groups.iter().enumerate() {
        let indent = if group.title.is_some() { "    " } else { "  " };
        if let Some(title) = &group.title {
            writeln!(out, "  subgraph m{number} [\"{}\"]", escaped(title))?;
        }
        for figure in &group.figures {
            let label: Vec<String> = figure.lines.iter().map(|line| escaped(line)).collect();
            let (open, close) = match figure.shape {
                Shape::Call => ("[", "]"),
                Shape::End => ("(", ")"),
                Shape::Centre => ("[", "]:::centre"),
                Shape::Outside => ("[", "]:::outside"),
            };
            writeln!(out, "{indent}n{}{open}\"{}\"{close}", figure.id.index(), label.join("<br/>"))?;
        }
        if group.title.is_some() {
            writeln!(out, "  end")?;
        }
    }
    drawing.edges.iter().try_for_each(|(from, to)| writeln!(out, "  n{} --> n{}", from.index(), to.index()))?;
    writeln!(out, "  classDef centre stroke-width:4px\n  classDef outside stroke-dasharray:4")
}
