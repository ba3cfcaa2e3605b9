use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value as Json, json};

use super::session::NotFound;
use super::{Outcome, Session, pick, tell};
use crate::analysis::memory::Size;
use crate::analysis::modules::{self, ModuleId, Tree};
use crate::model::{Frame, Graph};
use crate::present::places::Places;
use crate::present::table::{WIDEST_COLUMN, table};
use crate::present::{self, node};
use crate::store::{GraphId, Store};
use crate::style::{Role, Styled};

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
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let store = session.open_graphs(args.input.as_slice())?;
    let (id, graph) = pick::one_graph(&store, args.graph.as_deref())?;
    if args.first {
        print_first(&store, id, &graph, session)?;
    } else if args.saved {
        return print_saved(&store, id, session);
    } else if session.options.json {
        let tree = store.module_tree(id, &graph)?;
        let modules: Vec<Json> = tree.in_order().map(|module| module_json(&tree, module)).collect();
        session.out.json(&json!({"graph": id + 1, "modules": modules}))?;
    } else {
        print_tree(&store.module_tree(id, &graph)?, session)?;
    }
    Ok(Outcome::Done)
}

/// Adds `key`, and for a symbolic size `key_expr`.
fn with_size(mut object: Json, key: &str, size: Option<&Size>) -> Json {
    object[key] = json!(size.and_then(Size::bytes));
    if let Some(expression) = size.and_then(Size::expression) {
        object[format!("{key}_expr")] = json!(expression);
    }
    object
}

fn module_json(tree: &Tree, id: ModuleId) -> Json {
    let module = tree.module(id);
    let object = json!({
        "path": tree.paths.path(id), "type": module.class, "inferred": module.inferred,
        "calls": module.calls.len(), "nodes": module.nodes,
    });
    let object = with_size(object, "parameter_bytes", Some(&module.parameters));
    with_size(object, "saved_bytes", tree.has_saved.then_some(&module.saved))
}

fn print_tree(tree: &Tree, session: &mut Session) -> Result<()> {
    let rows = modules::rows(tree);
    let cells = |row: &modules::Row| {
        let label = Styled::default().padded(2 * row.depth).and(&present::modules::label(tree, row, &row.path));
        let figures = present::modules::figures(&row.figures(tree)).map(|figure| Styled::new(Role::Plain, figure));
        std::iter::once(label).chain(figures).collect()
    };
    let titles = &["module", "nodes", "parameters", "saved"][..if tree.has_saved { 4 } else { 3 }];
    session.out.lines(table(titles, 1..4, rows.iter().map(cells).collect()))?;
    if rows.iter().any(|row| tree.module(row.modules[0]).inferred) {
        session.out.blank()?;
        let legend = format!("{} marks what is inferred, not stated by the dump", node::INFERRED);
        session.out.line(&Styled::new(Role::Dim, legend))?;
    }
    if rows.len() == 1 {
        tell(NO_MODULES);
    }
    Ok(())
}

fn print_first(store: &Store, id: GraphId, graph: &Graph, session: &mut Session) -> Result<()> {
    let first = modules::first_call_in_a_module(graph).map(|node| &graph.nodes()[node]);
    let stack = first.map_or(&[][..], |node| &node.modules);
    if session.options.json {
        let tree = store.module_tree(id, graph)?;
        let ids = stack.iter().filter_map(|call| tree.paths.find(&call.path));
        let modules: Vec<Json> = ids.map(|module| module_json(&tree, module)).collect();
        session.out.json(&json!({"graph": id + 1, "node": first.map(|node| &node.name), "modules": modules}))?;
    } else {
        let width = stack.iter().map(|call| crate::text::width(&call.path)).max().unwrap_or(0);
        session.out.lines(stack.iter().map(|call| node::module(call, width.min(WIDEST_COLUMN))))?;
    }
    if first.is_none() {
        bail!(NotFound(format!("no call_function node of graph {} has a module stack", id + 1)));
    }
    Ok(())
}

fn print_saved(store: &Store, id: GraphId, session: &mut Session) -> Result<Outcome> {
    let Some(saved) = store.saved(id)? else {
        if session.options.json {
            session.out.json(&json!({"graph": null, "saved_bytes": null, "saved": []}))?;
        }
        bail!(NotFound(present::saved::why_unknown(id)));
    };
    let forward = store.graph(saved.forward)?;
    let tensors = || saved.tensors.iter().map(|tensor| (&forward.nodes()[tensor.node], &tensor.size));
    if session.options.json {
        let entries = tensors().map(|(node, size)| {
            let (value, frame) = (node.value.as_deref(), node.frame());
            let entry = json!({
                "name": node.name, "module": node.module_path(),
                "inferred": node.modules.last().is_some_and(|call| call.inferred),
                "dtype": value.map(|value| &value.dtype), "shape": value.map(|value| &value.shape),
                "file": frame.map(|frame| &frame.file), "line": frame.map(|frame| frame.line),
            });
            with_size(entry, "bytes", Some(size))
        });
        let mut object = with_size(json!({"graph": saved.forward + 1}), "saved_bytes", Some(&saved.total()));
        object["saved"] = entries.collect();
        session.out.json(&object)?;
        return Ok(Outcome::found(!saved.tensors.is_empty()));
    }
    let places = Places::new(store, &session.locator);
    let spell = |frame: &Frame| places.spell(store.file_of(saved.forward), frame);
    session.out.lines(present::saved::rows(&saved, &forward, spell))?;
    session.out.lines([Styled::default(), present::saved::summary(&saved)])?;
    Ok(Outcome::found(!saved.tensors.is_empty()))
}
