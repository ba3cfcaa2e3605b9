//! Finds a kernel's nodes, from the best evidence that the dump has.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::lowering::{Lowering, without_handle};
use crate::analysis::lineage::kernel;
use crate::model::{Certainty, Graph, GraphId, Kernel, Name, NodeId, Site};
use crate::parse::kernels::Definition;
use crate::store::Store;

type Loaded = Option<(GraphId, Arc<Graph>)>;

pub struct Resolver<'a> {
    lowering: &'a Lowering,
    post_grad: Loaded,
    lowered: Loaded,
    traced: Loaded,
    /// For each call, where it stands in the lowered graph.
    spans: Vec<Range<NodeId>>,
    calls: FxHashMap<&'a str, Vec<usize>>,
    definitions: FxHashMap<&'a str, &'a Definition>,
}

fn site<'a>(graph: &Loaded, names: impl Iterator<Item = &'a Name>, certainty: Certainty) -> Option<Site> {
    let (id, graph) = graph.as_ref()?;
    site_of_calls(*id, graph, names.filter_map(|name| graph.find(name)), certainty)
}

fn site_of_calls(
    id: GraphId,
    graph: &Graph,
    nodes: impl Iterator<Item = NodeId>,
    certainty: Certainty,
) -> Option<Site> {
    let mut nodes: Vec<NodeId> = nodes.filter(|&node| graph.nodes()[node].is_call()).collect();
    nodes.sort_unstable();
    nodes.dedup();
    Site::new(id, nodes, certainty)
}

impl<'a> Resolver<'a> {
    pub fn new(store: &Store, lowering: &'a Lowering) -> Result<Self> {
        let load = |id: Option<GraphId>| id.map(|id| anyhow::Ok((id, store.graph(id)?))).transpose();
        let (code, lowered) = (&lowering.code, load(lowering.lowered)?);
        Ok(Self {
            lowering,
            post_grad: load(lowering.post_grad)?,
            traced: load(lowering.traced)?,
            spans: lowered.as_ref().map_or_else(Vec::new, |(_, graph)| kernel::spans(&code.calls, graph)),
            lowered,
            calls: lowering.names(),
            definitions: code.definitions.iter().map(|definition| (&*definition.kernel, definition)).collect(),
        })
    }

    /// The kernel `name`, as far as the calls at the positions `calls` go.
    pub fn kernel(&self, name: &str, calls: &[usize]) -> Kernel {
        let code = &self.lowering.code;
        let definition = self.definitions.get(without_handle(name));
        let all_calls = self.calls.get(name).map_or(&[][..], Vec::as_slice);
        let listed = self.listed(name).filter(|_| calls.len() == all_calls.len());
        let is_first = self.calls.get(without_handle(name)).and_then(|all| all.first()) == calls.first();
        let commented =
            definition.filter(|_| is_first).and_then(|own| site(&self.post_grad, own.nodes.iter(), Certainty::Stated));
        let first_line = definition.map(|own| &own.lines).or(calls.first().map(|&at| &code.calls[at].lines));
        Kernel {
            name: name.into(),
            code: self.lowering.document.zip(first_line.map(|lines| *lines.start())),
            pass: self.lowering.pass(),
            calls: calls.len(),
            first_call_only: listed.is_none() && commented.is_some() && calls.len() > 1,
            site: listed.or(commented).or_else(|| self.candidates(calls)),
        }
    }

    /// From the provenance table, which has an entry for the kernel or one for each call.
    fn listed(&self, name: &str) -> Option<Site> {
        let table = &self.lowering.provenance.kernels;
        let by_handle = table.range(Name::from(format!("{name}:"))..Name::from(format!("{name};")));
        site(
            &self.post_grad,
            table.get(name).into_iter().chain(by_handle.map(|(_, nodes)| nodes)).flatten(),
            Certainty::Stated,
        )
    }

    fn candidates(&self, positions: &[usize]) -> Option<Site> {
        let code = &self.lowering.code;
        let calls = || positions.iter().map(|&at| &code.calls[at]);
        let by_position = || {
            let (id, graph) = self.lowered.as_ref()?;
            site_of_calls(
                *id,
                graph,
                positions.iter().flat_map(|&at| NodeId::each(self.spans[at].clone())),
                Certainty::Inferred,
            )
        };
        // A gradient has no origin in the traced graph, so it is listed under its own name.
        let named_in = if code.is_backward { &self.post_grad } else { &self.traced };
        let by_comment = || site(named_in, calls().flat_map(|call| &call.source_nodes), Certainty::Inferred);
        // The comment on a library call also lists whatever made its inputs.
        match calls().any(|call| call.library_operator().is_some()) {
            true => by_position().or_else(by_comment),
            false => by_comment().or_else(by_position),
        }
    }
}
