//! A trace as rows: each stage with its nodes, then the kernels and the source lines.

use anyhow::Result;

use super::listing;
use super::node::{self, Columns};
use super::places::Places;
use crate::analysis::lineage::Pass;
use crate::model::NodeId;
use crate::store::{GraphId, Kernel, Site, Step, Store, Trace};
use crate::style::{Role, Styled};
use crate::text::counted;

pub const RUN_ADVICE: &str = "`graphview run` ties a crash in a graph's code to its node";
const INEXACT_NOTE: &str = "~ marks candidates: the dump does not link them. `graphview run` records lineage.";
pub const PROVENANCE_ADVICE: &str =
    "INDUCTOR_PROVENANCE=1 adds the nodes of forward kernels to a TORCH_TRACE log or a capture.";

const WIDEST: Columns = Columns { name: 28, value: 24 };
const LONGEST_EXPRESSION: usize = 100;
/// Of one step's candidates. The exact nodes are all shown.
const MOST_CANDIDATES: usize = 8;

pub struct Row {
    pub text: Styled,
    pub jump: Option<(GraphId, NodeId)>,
}

impl From<Styled> for Row {
    fn from(text: Styled) -> Self {
        Self { text, jump: None }
    }
}

fn mark(exact: bool) -> Styled {
    Styled::new(Role::Warning, if exact { "  " } else { "~ " })
}

/// `kernel` is the one that was traced, if it was one.
pub fn rows(store: &Store, places: &Places<'_>, trace: &Trace, kernel: Option<&Kernel>) -> Vec<Row> {
    let mut rows: Vec<Row> =
        kernel.into_iter().flat_map(|kernel| kernel_heading(store, kernel)).map(Row::from).collect();
    rows.push(Styled::new(Role::Title, "source").into());
    for (frame, made) in &trace.sources {
        let place = mark(trace.sources_are_exact).with(Role::Place, places.spell(store.file_of(made.0), frame));
        let text = place.with(Role::Plain, "  ").with(Role::Plain, frame.code.as_deref().unwrap_or_default());
        rows.push(Row { text, jump: Some(*made) });
    }
    if trace.sources.is_empty() {
        rows.push(Styled::new(Role::Dim, "  the dump records none").into());
    }
    let mut shown: Vec<&Step> = Vec::new();
    for step in &trace.steps {
        let heading = heading(store, step, step.id == trace.start.graph && kernel.is_none());
        let jump = step.nodes.first().map(|&node| (step.id, node));
        match shown.iter().find(|earlier| is_repeated(earlier, step)) {
            Some(same) => {
                rows.push(Row { text: heading.with(Role::Dim, format!("  as in graph {}", same.id + 1)), jump })
            }
            None => {
                rows.push(Row { text: heading, jump });
                rows.extend(node_rows(step));
                shown.push(step);
            }
        }
    }
    if kernel.is_none() && !trace.kernels.is_empty() {
        rows.push(Styled::new(Role::Title, "kernels").into());
        for (kernel, exact) in &trace.kernels {
            let text = mark(*exact).with(Role::Target, &kernel.name);
            let text = text.with(Role::Dim, if kernel.is_backward { "  backward" } else { "" });
            rows.push(Row { text, jump: kernel.site.as_ref().map(|site| (site.graph, site.nodes[0])) });
        }
    }
    if trace.steps.iter().any(|step| !step.exact) {
        let advice = if kernel.is_some() && !trace.start.exact { Some(PROVENANCE_ADVICE) } else { None };
        rows.extend(["", INEXACT_NOTE].into_iter().chain(advice).map(|note| Row::from(Styled::new(Role::Dim, note))));
    }
    rows
}

fn kernel_heading(store: &Store, kernel: &Kernel) -> Vec<Styled> {
    let mut heading = Styled::new(Role::Title, "kernel ").with(Role::Target, &kernel.name);
    if let Some((document, line)) = kernel.code {
        let (file, entry) = store.document(document);
        heading.push(Role::Dim, format!("  line {line} of the code at "));
        heading.push(Role::Place, file.describe(entry.place));
    }
    let which = if kernel.first_call_only { "the dump names only the first one's nodes" } else { "all are traced" };
    let calls =
        (kernel.calls > 1).then(|| Styled::new(Role::Dim, format!("  {}; {which}", counted(kernel.calls, "call"))));
    [heading].into_iter().chain(calls).collect()
}

fn heading(store: &Store, step: &Step, is_start: bool) -> Styled {
    let info = store.info(step.id);
    let relation = match step.other_pass {
        _ if is_start => "  (traced from here)",
        Some(Pass::Forward) => "  (forward pass)",
        Some(Pass::Backward) => "  (backward pass)",
        None => "",
    };
    Styled::new(Role::Title, format!("graph {}  {}", step.id + 1, listing::stage(info)))
        .with(Role::Dim, format!("  {}", listing::short_name(info)))
        .with(Role::Mark, relation)
}

/// Whether the rows of two steps would read the same.
fn is_repeated(one: &Step, other: &Step) -> bool {
    let is_same = |&id: &NodeId| {
        let (a, b) = (&one.graph.nodes()[id], &other.graph.nodes()[id]);
        (&a.name, &a.target, &a.args) == (&b.name, &b.target, &b.args)
    };
    one.exact == other.exact && one.nodes == other.nodes && one.nodes.iter().all(is_same)
}

fn node_rows(step: &Step) -> Vec<Row> {
    let shown = if step.exact { &step.nodes[..] } else { &step.nodes[..step.nodes.len().min(MOST_CANDIDATES)] };
    let columns = Columns::fitting(shown.iter().map(|&id| &step.graph.nodes()[id]), WIDEST);
    let row = |&id: &NodeId| {
        let text = node::row(&step.graph, id, columns, LONGEST_EXPRESSION, LONGEST_EXPRESSION);
        Row { text: mark(step.exact).and(&text), jump: Some((step.id, id)) }
    };
    let more = step.nodes.get(shown.len()).map(|&next| Row {
        text: mark(false).with(Role::Dim, format!("and {} more", step.nodes.len() - shown.len())),
        jump: Some((step.id, next)),
    });
    shown.iter().map(row).chain(more).collect()
}

/// `in node picked of graph 1, from crash.py:10`, or the candidates and how to be sure.
pub fn crash_note(store: &Store, places: &Places<'_>, site: &Site) -> Result<Styled> {
    const MOST_NAMES: usize = 6;
    let graph = store.graph(site.graph)?;
    let names: Vec<&str> = site.nodes.iter().take(MOST_NAMES).map(|&id| &*graph.nodes()[id].name).collect();
    let mut note = Styled::new(Role::Dim, if site.exact { "in node " } else { "perhaps in " })
        .with(Role::Node, names.join(", "))
        .with(Role::Dim, if site.nodes.len() > MOST_NAMES { ", …" } else { "" })
        .with(Role::Dim, format!(" of graph {}", site.graph + 1));
    match graph.nodes()[site.nodes[0]].frame() {
        _ if !site.exact => note.push(Role::Dim, format!("; {RUN_ADVICE}")),
        Some(frame) => {
            note = note.with(Role::Dim, ", from ").with(Role::Place, places.spell(store.file_of(site.graph), frame))
        }
        None => {}
    }
    Ok(note)
}
