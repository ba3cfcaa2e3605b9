//! Ties a crash, or a line of generated code, to a node.

use std::sync::Arc;

use anyhow::Result;

use super::{EventId, GraphId, Store};
use crate::analysis::lineage::crash::{by_counting_lines, quoted_node};
use crate::model::{EventKind, Frame, Graph, Kind, NodeId};
use crate::parse::crash::{self, Crash, GeneratedLine, Statement};

/// How many of the graphs before a traceback are searched.
const RECENT_GRAPHS: usize = 64;

/// Nodes of one graph; if they are only candidates, the likeliest first. Never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub graph: GraphId,
    pub nodes: Vec<NodeId>,
    pub exact: bool,
}

impl Site {
    pub(super) fn new(graph: GraphId, nodes: Vec<NodeId>, exact: bool) -> Option<Self> {
        (!nodes.is_empty()).then_some(Self { graph, nodes, exact })
    }
}

impl Store {
    /// Where an error was raised, if that was inside a graph.
    pub fn crash_site(&self, event: EventId) -> Result<Option<Site>> {
        if let Some((graph, name)) = self.event_node(event) {
            return Ok(Site::new(graph, Vec::from_iter(self.graph(graph)?.find(name)), true));
        }
        let Some(crash) = self.crash(event)? else { return Ok(None) };
        self.site_of(&crash, &self.graphs_before(event))
    }

    /// What a line of generated code runs among `graphs`: as a capture states it, or else as a log suggests.
    pub fn generated_sites(&self, wanted: &GeneratedLine, graphs: &[GraphId]) -> Result<Vec<Site>> {
        let is_meant = |graph: &GraphId| graphs.binary_search(graph).is_ok();
        let mut sites = Vec::new();
        for (graph, code) in self.generated_code().filter(|(graph, code)| code.key == wanted.key && is_meant(graph)) {
            let Some(name) = code.lines.get(&wanted.line) else { continue };
            sites.extend(Site::new(graph, Vec::from_iter(self.graph(graph)?.find(name)), true));
        }
        if self.generated_code().next().is_some() {
            return Ok(sites);
        }
        let mut is_in_a_traceback = false;
        for event in self.events() {
            if let Some(crash) = self.crash(event)?.filter(|crash| crash.frame.as_ref() == Some(wanted)) {
                is_in_a_traceback = true;
                let before: Vec<GraphId> = self.graphs_before(event).into_iter().filter(is_meant).collect();
                sites.extend(self.site_of(&crash, &before)?);
            }
        }
        if !is_in_a_traceback {
            let recent: Vec<GraphId> = graphs.iter().rev().take(RECENT_GRAPHS).copied().collect();
            sites.extend(self.guess(wanted.line, Kind::Forward, None, &recent)?);
        }
        Ok(sites)
    }

    fn crash(&self, event: EventId) -> Result<Option<Crash>> {
        let is_error = self.event(event).1.event.kind == EventKind::Error;
        Ok(if is_error { self.event_detail(event)?.and_then(|text| crash::parse(&text)) } else { None })
    }

    /// The graphs that the process had compiled by then, the latest first.
    fn graphs_before(&self, event: EventId) -> Vec<GraphId> {
        let (file, entry) = self.event(event);
        let origin = &entry.event.origin;
        let precedes = |&id: &GraphId| {
            let is_earlier = Arc::ptr_eq(self.file_of(id), file) && self.entry(id).place.offset < entry.place.offset;
            let own = &self.info(id).origin;
            // The traceback may have been saved apart from a TORCH_TRACE log.
            (is_earlier || file.catalog.graphs.is_empty())
                && own.rank.zip(origin.rank).is_none_or(|(a, b)| a == b)
                && (origin.compile_id.is_none() || own.compile_id == origin.compile_id)
        };
        (0..self.graph_count()).rev().filter(precedes).take(RECENT_GRAPHS).collect()
    }

    fn site_of(&self, crash: &Crash, graphs: &[GraphId]) -> Result<Option<Site>> {
        match crash {
            // If no graph has the statement, then the one that ran is not in the dump.
            Crash { statement: Some(statement), .. } => self.quoted_site(statement, crash.kind, graphs),
            Crash { frame: Some(frame), .. } => self.guess(frame.line, crash.kind, crash.caller.as_ref(), graphs),
            Crash { callee, .. } => {
                let kernels = callee.as_ref().map(|name| self.kernels_named(name, graphs)).transpose()?;
                let is_backward = crash.kind == Kind::Backward;
                let kernel = kernels.into_iter().flatten().rfind(|kernel| kernel.is_backward == is_backward);
                Ok(kernel.and_then(|kernel| kernel.site).map(|site| Site { exact: false, ..site }))
            }
        }
    }

    /// Exact unless another compile has the same statement.
    fn quoted_site(&self, statement: &Statement, kind: Kind, graphs: &[GraphId]) -> Result<Option<Site>> {
        let mut found = Vec::new();
        for &id in graphs {
            found.extend(quoted_node(&*self.graph(id)?, statement).map(|node| (id, node)));
        }
        let Some(&(graph, node)) = found.iter().min_by_key(|(id, _)| self.info(*id).kind != kind) else {
            return Ok(None);
        };
        let is_another_print = |other: GraphId| {
            std::ptr::eq(self.compile_of(other), self.compile_of(graph))
                && self.info(other).kind != self.info(graph).kind
        };
        Ok(Site::new(graph, vec![node], found.iter().all(|&(other, _)| other == graph || is_another_print(other))))
    }

    /// Counts lines in the first of `graphs` that is long enough, preferring the stage `kind` and `caller`'s code.
    fn guess(&self, line: u32, kind: Kind, caller: Option<&Frame>, graphs: &[GraphId]) -> Result<Option<Site>> {
        let is_from_caller = |graph: &Graph| {
            let mut frames = graph.nodes().iter().flat_map(|node| node.stack.iter());
            caller
                .is_none_or(|caller| frames.any(|frame| frame.file == caller.file && frame.function == caller.function))
        };
        let mut graphs = graphs.to_vec();
        graphs.sort_by_key(|&id| (self.info(id).kind != kind, self.parent(id).is_some()));
        let mut fallback: Option<Site> = None;
        for id in graphs {
            if fallback.as_ref().is_some_and(|site| self.info(site.graph).kind != self.info(id).kind) {
                break;
            }
            let graph = self.graph(id)?;
            match Site::new(id, by_counting_lines(&graph, line), false) {
                Some(site) if is_from_caller(&graph) => return Ok(Some(site)),
                site => fallback = fallback.or(site),
            }
        }
        Ok(fallback)
    }
}
