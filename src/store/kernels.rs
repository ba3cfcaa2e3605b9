//! Ties Inductor's kernels to the nodes that they compute.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel_nodes::Resolver;
use super::{Compile, DocumentId, GraphId, Site, Store};
use crate::model::{Kind, Name};
use crate::parse::kernels::{self, OutputCode, Provenance};

#[derive(Clone, Debug)]
pub struct Kernel {
    /// With a handle, as in `extern_kernels.mm:4`, if only that call is meant.
    pub name: Name,
    /// The document and the line, from 1, at which its definition or else its first call starts.
    pub code: Option<(DocumentId, usize)>,
    pub is_backward: bool,
    pub calls: usize,
    /// The dump names the nodes of only the first of its calls.
    pub first_call_only: bool,
    /// Absent if nothing shows what it computes.
    pub site: Option<Site>,
}

/// What Inductor made of one graph.
pub(super) struct Lowering {
    /// The post-grad graph, whose nodes the code and the tables name. A cache hit leaves it out.
    pub post_grad: Option<GraphId>,
    /// The last graph of the user's calls before it.
    pub traced: Option<GraphId>,
    /// The post-grad graph, or else the nearest one before it.
    pub lowered: Option<GraphId>,
    pub document: Option<DocumentId>,
    pub code: OutputCode,
    pub provenance: Provenance,
}

impl Store {
    pub(super) fn lowerings(&self, compile: &Compile) -> Result<Vec<Lowering>> {
        let mut tables: BTreeMap<Option<GraphId>, Provenance> = BTreeMap::new();
        let mut codes = Vec::new();
        for &id in &compile.documents {
            let (entry, text, graph) = (self.document(id).1, self.document_text(id)?, self.document_graph(id, compile));
            if entry.is_code() {
                codes.push((graph, Some(id), kernels::output_code(&text)));
            } else {
                let (read, known) = (kernels::provenance(&entry.name, &text), tables.entry(graph).or_default());
                known.origins.extend(read.origins);
                known.kernels.extend(read.kernels);
            }
        }
        let with_code: FxHashSet<_> = codes.iter().map(|(graph, ..)| *graph).collect();
        let without_code = tables.keys().filter(|graph| !with_code.contains(graph));
        codes.extend(without_code.map(|&graph| (graph, None, OutputCode::default())));

        let lowering = |(graph, document, code): (Option<GraphId>, _, OutputCode)| {
            let earlier = compile.graphs.iter().copied().filter(|&id| Some(id) <= graph && self.parent(id).is_none());
            let last_of = |kinds: &[Kind]| earlier.clone().rfind(|&id| kinds.contains(&self.info(id).kind));
            let post_grad = graph.filter(|&id| self.info(id).kind == Kind::PostGrad);
            let half = if code.is_backward { Kind::Backward } else { Kind::Forward };
            let (traced, lowered) = (last_of(&[Kind::Dynamo, Kind::PreGrad]), post_grad.or_else(|| last_of(&[half])));
            let provenance = tables.remove(&graph).unwrap_or_default();
            Lowering { post_grad, traced, lowered, document, code, provenance }
        };
        Ok(codes.into_iter().map(lowering).collect())
    }

    /// What was made of `graphs`' compiles. Of a compile with both passes, only what was made of `graphs` if any was.
    fn lowerings_near(&self, graphs: &[GraphId]) -> Result<Vec<Lowering>> {
        let wanted: FxHashSet<GraphId> = graphs.iter().copied().collect();
        let is_wanted = |lowering: &Lowering| lowering.lowered.is_none_or(|id| wanted.contains(&id));
        let mut found = Vec::new();
        for compile in self.compiles().iter().filter(|compile| compile.graphs.iter().any(|id| wanted.contains(id))) {
            let mut lowerings = self.lowerings(compile)?;
            let wants_backward =
                compile.graphs.iter().any(|id| wanted.contains(id) && self.info(*id).kind == Kind::Backward);
            match lowerings.iter().any(is_wanted) {
                true => lowerings.retain(is_wanted),
                false => lowerings.retain(|lowering| lowering.code.is_backward == wants_backward),
            }
            found.extend(lowerings);
        }
        Ok(found)
    }

    pub fn kernel_names(&self, graphs: &[GraphId]) -> Result<Vec<Name>> {
        Ok(self
            .lowerings_near(graphs)?
            .iter()
            .flat_map(|lowering| lowering.names().into_keys().map(Name::from))
            .collect())
    }

    /// Each graph's code numbers its kernels anew, so a name may stand for several.
    pub fn kernels_named(&self, name: &str, graphs: &[GraphId]) -> Result<Vec<Kernel>> {
        let mut found = Vec::new();
        for lowering in self.lowerings_near(graphs)? {
            if let Some(calls) = lowering.names().get(name) {
                found.push(Resolver::new(self, &lowering)?.kernel(name, calls));
            }
        }
        Ok(found)
    }

    /// The kernel that a line of generated code, from 1, defines or calls. A call stands for itself alone.
    pub fn kernel_at(&self, document: DocumentId, line: usize) -> Result<Option<Kernel>> {
        let compile = self.compiles().iter().find(|compile| compile.documents.contains(&document));
        let lowerings = compile.map(|compile| self.lowerings(compile)).transpose()?.unwrap_or_default();
        let Some(lowering) = lowerings.iter().find(|lowering| lowering.document == Some(document)) else {
            return Ok(None);
        };
        let (code, resolver) = (&lowering.code, Resolver::new(self, lowering)?);
        if let Some((at, call)) = code.calls.iter().enumerate().find(|(_, call)| call.lines.contains(&line)) {
            return Ok(Some(resolver.kernel(call.handle.as_ref().unwrap_or(&call.kernel), &[at])));
        }
        let definition = code.definitions.iter().find(|definition| definition.lines.contains(&line));
        Ok(definition.map(|definition| resolver.kernel(&definition.kernel, &lowering.names()[&*definition.kernel])))
    }

    /// Each call in a lowering as a kernel of its own; or, without the code, each entry of the table.
    pub(super) fn kernel_calls(&self, lowering: &Lowering) -> Result<Vec<Kernel>> {
        let resolver = Resolver::new(self, lowering)?;
        if lowering.document.is_none() {
            return Ok(lowering.provenance.kernels.keys().map(|name| resolver.kernel(name, &[])).collect());
        }
        let calls = lowering.code.calls.iter().enumerate();
        Ok(calls.map(|(at, call)| resolver.kernel(call.handle.as_ref().unwrap_or(&call.kernel), &[at])).collect())
    }
}

pub(super) fn without_handle(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

impl Lowering {
    /// Every name that a kernel or a call goes by, with the positions of its calls.
    pub fn names(&self) -> FxHashMap<&str, Vec<usize>> {
        let listed = self.provenance.kernels.keys().flat_map(|name| [&**name, without_handle(name)]);
        let defined = self.code.definitions.iter().map(|definition| &*definition.kernel);
        let mut names: FxHashMap<&str, Vec<usize>> = listed.chain(defined).map(|name| (name, Vec::new())).collect();
        for (at, call) in self.code.calls.iter().enumerate() {
            call.handle.iter().chain([&call.kernel]).for_each(|name| names.entry(name).or_default().push(at));
        }
        names
    }
}
