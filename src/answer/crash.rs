//! Ties a crash, or a line of generated code, to a node.

use std::sync::Arc;

use anyhow::Result;

use crate::analysis::lineage::crash::{by_counting_lines, quoted_node};
use crate::compile::Workspace;
use crate::model::{Certainty, EventId, EventKind, Frame, Graph, GraphId, Kind, Pass, Site};
use crate::parse::crash::{self, Crash, GeneratedLine, Statement};

/// How many of the graphs before a traceback are searched.
const RECENT_GRAPHS: usize = 64;

/// The node at which an error was raised or a wrong value made, if that was inside a graph.
pub fn site(workspace: &Workspace, event: EventId) -> Result<Option<Site>> {
    if let Some((graph, name)) = workspace.event_node(event) {
        return Ok(Site::new(graph, Vec::from_iter(workspace.graph(graph)?.find(name)), Certainty::Stated));
    }
    let Some(crash) = read_crash(workspace, event)? else { return Ok(None) };
    site_of(workspace, &crash, &graphs_before(workspace, event))
}

/// What a line of generated code runs among `graphs`: as a capture states it, or else as a log suggests.
pub fn generated_sites(workspace: &Workspace, wanted: &GeneratedLine, graphs: &[GraphId]) -> Result<Vec<Site>> {
    let is_meant = |graph: &GraphId| graphs.binary_search(graph).is_ok();
    let mut sites = Vec::new();
    for (graph, code) in workspace.generated_code().filter(|(graph, code)| code.key == wanted.key && is_meant(graph)) {
        let Some(name) = code.lines.get(&wanted.line) else { continue };
        sites.extend(Site::new(graph, Vec::from_iter(workspace.graph(graph)?.find(name)), Certainty::Stated));
    }
    if workspace.generated_code().next().is_some() {
        return Ok(sites);
    }
    let mut is_in_a_traceback = false;
    for event in workspace.events() {
        if let Some(crash) = read_crash(workspace, event)?.filter(|crash| crash.frame.as_ref() == Some(wanted)) {
            is_in_a_traceback = true;
            let before: Vec<GraphId> = graphs_before(workspace, event).into_iter().filter(is_meant).collect();
            sites.extend(site_of(workspace, &crash, &before)?);
        }
    }
    if !is_in_a_traceback {
        let recent: Vec<GraphId> = graphs.iter().rev().take(RECENT_GRAPHS).copied().collect();
        sites.extend(guess(workspace, wanted.line, Kind::Forward, None, &recent)?);
    }
    Ok(sites)
}

fn read_crash(workspace: &Workspace, event: EventId) -> Result<Option<Crash>> {
    let is_error = workspace.event(event).1.event.kind == EventKind::Error;
    Ok(if is_error { workspace.event_detail(event)?.and_then(|text| crash::parse(&text)) } else { None })
}

/// The graphs that the process had compiled by then, the latest first.
fn graphs_before(workspace: &Workspace, event: EventId) -> Vec<GraphId> {
    let (file, entry) = workspace.event(event);
    let origin = &entry.event.origin;
    let precedes = |&id: &GraphId| {
        let is_earlier =
            Arc::ptr_eq(workspace.file_of(id), file) && workspace.entry(id).place.offset < entry.place.offset;
        let own = &workspace.info(id).origin;
        // The traceback may have been saved apart from a TORCH_TRACE log.
        (is_earlier || file.catalog.graphs.is_empty())
            && own.rank.zip(origin.rank).is_none_or(|(a, b)| a == b)
            && (origin.compile_id.is_none() || own.compile_id == origin.compile_id)
    };
    workspace.graph_ids().rev().filter(precedes).take(RECENT_GRAPHS).collect()
}

fn site_of(workspace: &Workspace, crash: &Crash, graphs: &[GraphId]) -> Result<Option<Site>> {
    match crash {
        // If no graph has the statement, then the one that ran is not in the dump.
        Crash { statement: Some(statement), .. } => quoted_site(workspace, statement, crash.kind, graphs),
        Crash { frame: Some(frame), .. } => guess(workspace, frame.line, crash.kind, crash.caller.as_ref(), graphs),
        Crash { callee, .. } => {
            let kernels = callee.as_ref().map(|name| workspace.kernels_named(name, graphs)).transpose()?;
            let pass = if crash.kind == Kind::Backward { Pass::Backward } else { Pass::Forward };
            let kernel = kernels.into_iter().flatten().rfind(|kernel| kernel.pass == pass);
            Ok(kernel.and_then(|kernel| kernel.site).map(|site| Site { certainty: Certainty::Inferred, ..site }))
        }
    }
}

/// Exact unless another compile has the same statement.
fn quoted_site(workspace: &Workspace, statement: &Statement, kind: Kind, graphs: &[GraphId]) -> Result<Option<Site>> {
    let mut found = Vec::new();
    for &id in graphs {
        found.extend(quoted_node(&*workspace.graph(id)?, statement).map(|node| (id, node)));
    }
    let Some(&(graph, node)) = found.iter().min_by_key(|(id, _)| workspace.info(*id).kind != kind) else {
        return Ok(None);
    };
    let is_another_print = |other: GraphId| {
        workspace.compile_index(other) == workspace.compile_index(graph)
            && workspace.info(other).kind != workspace.info(graph).kind
    };
    let is_unique = found.iter().all(|&(other, _)| other == graph || is_another_print(other));
    Ok(Site::new(graph, vec![node], Certainty::stated_if(is_unique)))
}

/// Counts lines in the first of `graphs` that is long enough, preferring the stage `kind` and `caller`'s code.
fn guess(
    workspace: &Workspace,
    line: u32,
    kind: Kind,
    caller: Option<&Frame>,
    graphs: &[GraphId],
) -> Result<Option<Site>> {
    let is_from_caller = |graph: &Graph| {
        let mut frames = graph.nodes().iter().flat_map(|node| node.stack.iter());
        caller.is_none_or(|caller| frames.any(|frame| frame.file == caller.file && frame.function == caller.function))
    };
    let mut graphs = graphs.to_vec();
    graphs.sort_by_key(|&id| (workspace.info(id).kind != kind, workspace.parent(id).is_some()));
    let mut fallback: Option<Site> = None;
    for id in graphs {
        if fallback.as_ref().is_some_and(|site| workspace.info(site.graph).kind != workspace.info(id).kind) {
            break;
        }
        let graph = workspace.graph(id)?;
        match Site::new(id, by_counting_lines(&graph, line), Certainty::Inferred) {
            Some(site) if is_from_caller(&graph) => return Ok(Some(site)),
            site => fallback = fallback.or(site),
        }
    }
    Ok(fallback)
}
