use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::measuring::{Measuring, Sorting};
use super::{Outcome, Session, pick, tell};
use crate::analysis::modules::first_call_in_a_module;
use crate::answer::figures::Wanted;
use crate::answer::modules::Modules;
use crate::answer::{self, NotFound};
use crate::compile::Workspace;
use crate::measure::View;
use crate::model::GraphId;
use crate::present::places::Places;
use crate::present::table::WIDEST_COLUMN;
use crate::present::{self, node};
use crate::style::Styled;

const NO_MODULES: &str = "the graph states no modules, and none can be inferred; `graphview run` records them";

/// Print the module tree with node counts, parameter bytes and bytes saved for backward
///
/// Each figure includes the module's children. Layers that repeat share a row, whose figures are their sums.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graphview modules train.log\n  graphview modules train.log --saved")]
pub struct Args {
    /// A file, a folder or - [default: piped standard input]
    input: Option<PathBuf>,
    /// A number, a kind, a compile id, both (0/1:forward) or part of a name [default: 1]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
    /// Print only the module stack of the first call_function node that has one
    #[arg(long, conflicts_with = "saved")]
    first: bool,
    /// List the tensors that are kept for backward, largest first
    #[arg(long)]
    saved: bool,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    sorting: Sorting,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let wanted = args.measuring.start(args.sorting.sort, session)?;
    let workspace = session.open_graphs(args.input.as_slice())?;
    let (id, _) = pick::one_graph(&workspace, args.graph.as_deref())?;
    if args.saved {
        return print_saved(&workspace, id, session);
    }
    let modules = pick::told(answer::modules::of(&workspace, id, &wanted)?);
    if args.first {
        print_first(id, &modules, &wanted, session)?;
    } else if session.options.json {
        let measures = Vec::from_iter(wanted.measures(View::Modules));
        let objects = present::modules::json(&modules, &measures, modules.tree.in_order());
        session.out.json(&json!({"graph": id, "modules": objects}))?;
    } else {
        print_tree(&modules, &wanted, session)?;
    }
    Ok(Outcome::Done)
}

fn print_tree(modules: &Modules, wanted: &Wanted, session: &mut Session) -> Result<()> {
    let rows = modules.rows(wanted);
    session.out.lines(present::modules::table(modules, &rows))?;
    let legend = present::modules::legend(modules, &rows);
    if !legend.is_empty() {
        session.out.blank()?;
        session.out.lines(legend)?;
    }
    if rows.len() == 1 {
        tell(NO_MODULES);
    }
    Ok(())
}

fn print_first(id: GraphId, modules: &Modules, wanted: &Wanted, session: &mut Session) -> Result<()> {
    let first = first_call_in_a_module(&modules.graph).map(|node| &modules.graph.nodes()[node]);
    let stack = first.map_or(&[][..], |node| &node.modules);
    if session.options.json {
        let ids = stack.iter().filter_map(|call| modules.tree.paths.find(&call.path));
        let objects = present::modules::json(modules, &Vec::from_iter(wanted.measures(View::Modules)), ids);
        session.out.json(&json!({"graph": id, "node": first.map(|node| &node.name), "modules": objects}))?;
    } else {
        let width = stack.iter().map(|call| crate::text::width(&call.path)).max().unwrap_or(0);
        session.out.lines(stack.iter().map(|call| node::module(call, width.min(WIDEST_COLUMN))))?;
    }
    if first.is_none() {
        bail!(NotFound(format!("no call_function node of graph {id} has a module stack")));
    }
    Ok(())
}

fn print_saved(workspace: &Workspace, id: GraphId, session: &mut Session) -> Result<Outcome> {
    let found = answer::saved::of(workspace, id);
    if session.options.json && found.as_ref().is_err_and(|error| error.is::<NotFound>()) {
        session.out.json(&json!({"graph": null, "saved_bytes": null, "saved": []}))?;
    }
    let found = found?;
    if session.options.json {
        session.out.json(&present::saved::json(&found))?;
    } else {
        let places = Places::new(workspace);
        let file = workspace.file_of(found.saved.forward);
        session.out.lines(present::saved::rows(&found, |frame| places.display(file, frame)))?;
        session.out.lines([Styled::default(), present::saved::summary(&found)])?;
    }
    Ok(Outcome::found(!found.saved.tensors.is_empty()))
}
