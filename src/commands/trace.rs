use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::operands::input_and;
use super::session::NotFound;
use super::{Outcome, Session, pick, tell};
use crate::parse::crash::GeneratedLine;
use crate::present::places::Places;
use crate::present::{listing, trace};
use crate::store::{GraphId, Kernel, Site, Step, Store, Trace};
use crate::text::{counted, nearest};

/// Follow a node, a kernel or a line of generated code through each stage to the source line
///
/// A step is exact where the dump links the nodes. Otherwise it lists candidates, marked with ~.
#[derive(clap::Args)]
#[command(
    override_usage = "graphview trace [OPTIONS] [INPUT] <WHAT>",
    after_help = "Examples:
  graphview trace train.log mul_10 --graph backward
  graphview trace trace.log triton_poi_fused_mul_1
  graphview trace run.json '<eval_with_key>.7:41'"
)]
pub struct Args {
    /// A file, a folder or - [default: piped standard input]
    input: Option<PathBuf>,
    /// A node's name, a kernel's name, or <eval_with_key>.N:LINE
    what: Option<String>,
    /// A number, a kind, a compile id, both (0/1:forward) or part of a name [default: those that have WHAT]
    #[arg(short, long, value_name = "G")]
    graph: Option<String>,
}

pub fn run(args: &Args, session: &mut Session) -> Result<Outcome> {
    let (input, what) = input_and("WHAT", &args.input, &args.what)?;
    let store = session.open_graphs(input)?;
    let (traced, kernel) = follow(&store, what, args.graph.as_deref())?;
    if session.options.json {
        session.out.json(&as_json(&traced))?;
    } else {
        let rows = trace::rows(&store, &Places::new(&store, &session.locator), &traced, kernel.as_ref());
        session.out.lines(rows.into_iter().map(|row| row.text))?;
    }
    Ok(Outcome::Done)
}

fn follow(store: &Store, what: &str, wanted: Option<&str>) -> Result<(Trace, Option<Kernel>)> {
    let graphs = pick::graphs(store, wanted)?;
    if let Some(line) = GeneratedLine::from_text(what) {
        return Ok((store.trace(&generated_line(store, &line, &graphs)?)?, None));
    } else if what.contains("<eval_with_key>") {
        bail!("`{what}` lacks a line number, as in '<eval_with_key>.7:41'");
    } else if what.rsplit_once(':').is_some_and(|(file, line)| file.ends_with(".py") && line.parse::<u32>().is_ok()) {
        bail!(
            "`{what}` is a source line; `graphview source INPUT {what}` lists its nodes, each of which can be traced"
        );
    }
    let kernels = store.kernels_named(what, &graphs)?;
    if let Some(kernel) = kernels.first() {
        let Some(traced) = store.trace_kernel(kernel)? else {
            bail!(NotFound(format!(
                "the dump does not show what `{}` computes. {}",
                kernel.name,
                trace::PROVENANCE_ADVICE
            )));
        };
        tell_choice(store, &traced.start, kernels.len(), what);
        return Ok((traced, Some(kernel.clone())));
    }
    match pick::one_node(store, wanted, what) {
        Ok((graph, _, node)) => Ok((store.trace(&Site { graph, nodes: vec![node], exact: true })?, None)),
        Err(error) if error.is::<NotFound>() && looks_like_a_kernel(what) => {
            let names = store.kernel_names(&graphs)?;
            let advice = match names.is_empty() {
                true => "; the dump has no generated code, which TORCH_TRACE and `graphview run` record".to_owned(),
                false => nearest(what, names.iter().map(|name| name.as_str())),
            };
            bail!(NotFound(format!("no kernel `{what}`{advice}")))
        }
        Err(error) => Err(error),
    }
}

fn looks_like_a_kernel(name: &str) -> bool {
    ["triton", "cpp_", "_fused", "extern", "torch.ops."].iter().any(|part| name.contains(part))
}

fn generated_line(store: &Store, wanted: &GeneratedLine, graphs: &[GraphId]) -> Result<Site> {
    let sites = store.generated_sites(wanted, graphs)?;
    let GeneratedLine { key, line } = wanted;
    let Some(site) = sites.first() else {
        let keys: Vec<&str> = store.generated_code().map(|(_, code)| code.key.as_str()).collect();
        bail!(NotFound(match &keys[..] {
            [] => format!("nothing in the dump fits line {line} of {key}; {}", trace::RUN_ADVICE),
            _ if keys.contains(&key.as_str()) => format!("line {line} of {key} runs no node of the graphs meant"),
            _ => format!("the capture has no code {key}{}", nearest(key, keys)),
        }));
    };
    tell_choice(store, site, sites.len(), key);
    if !site.exact {
        tell(&format!(
            "the dump does not say what line {line} of {key} runs, so these are candidates; {}",
            trace::RUN_ADVICE
        ));
    }
    Ok(site.clone())
}

fn tell_choice(store: &Store, taken: &Site, count: usize, what: &str) {
    if count > 1 {
        let (number, stage) = (taken.graph + 1, listing::stage(store.info(taken.graph)));
        let among = counted(count, "graph");
        tell(&format!("taking graph {number} ({stage}), the first of {among} with `{what}`; --graph picks another"));
    }
}

fn as_json(trace: &Trace) -> Value {
    let step = |step: &Step| {
        let names: Vec<&str> = step.nodes.iter().map(|&id| step.graph.nodes()[id].name.as_str()).collect();
        json!({"graph": step.id + 1, "kind": step.graph.info.kind.name(), "nodes": names, "exact": step.exact})
    };
    let sources = trace.sources.iter().map(|(frame, _)| json!({"file": frame.file, "line": frame.line}));
    let kernels = trace.kernels.iter().map(|(kernel, exact)| json!({"name": kernel.name, "exact": exact}));
    json!({
        "graph": trace.start.graph + 1,
        "steps": Vec::from_iter(trace.steps.iter().map(step)),
        "sources": Vec::from_iter(sources),
        "sources_exact": trace.sources_are_exact,
        "kernels": Vec::from_iter(kernels),
    })
}
