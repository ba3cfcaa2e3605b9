//! Gathers the graphs of a compile and the links between them, and follows nodes through them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::kernels::Lowering;
use super::{GraphId, Kernel, Site, Store};
use crate::analysis::lineage::{Family, Match, Member, Pass};
use crate::model::{Frame, Graph, Kind, Name, NodeId};

/// What the traced nodes are in one graph.
#[derive(Clone)]
pub struct Step {
    pub id: GraphId,
    pub graph: Arc<Graph>,
    pub nodes: Vec<NodeId>,
    pub exact: bool,
    /// The pass that these nodes belong to, if it is not that of the traced ones.
    pub other_pass: Option<Pass>,
}

#[derive(Clone)]
pub struct Trace {
    /// What was traced.
    pub start: Site,
    /// In the order of the graphs, the start among them.
    pub steps: Vec<Step>,
    /// The user's lines, in order.
    pub sources: Vec<Source>,
    pub sources_are_exact: bool,
    /// The calls that compute any of the nodes, and whether that is certain.
    pub kernels: Vec<(Kernel, bool)>,
}

/// A line, with a node that it made.
pub type Source = (Frame, (GraphId, NodeId));

type Graphs = BTreeMap<GraphId, Arc<Graph>>;

impl Store {
    /// What `node` of the graph `from` is in `to`, the likeliest first, and whether the dump states that.
    /// Nothing if `to` has no trace of it.
    pub fn counterpart(&self, from: GraphId, node: NodeId, to: GraphId) -> Result<(Vec<NodeId>, bool)> {
        let compile = self.compile_of(from);
        let mut graphs = self.load([from, to])?;
        let mut lowerings = Vec::new();
        if std::ptr::eq(compile, self.compile_of(to)) {
            // For a graph without source lines, another print of it may have them.
            let bare = graphs.values().filter(|graph| graph.nodes().iter().all(|node| node.stack.is_empty()));
            for size in Vec::from_iter(bare.map(|graph| graph.nodes().len())) {
                let may_be_as_large = |&id: &GraphId| self.entry(id).nodes.is_none_or(|nodes| nodes == size);
                graphs.extend(self.load(compile.graphs.iter().copied().filter(may_be_as_large))?);
            }
            if graphs.values().any(|graph| graph.info.kind == Kind::PostGrad) {
                lowerings = self.lowerings(compile)?;
                lowerings.retain(|lowering| lowering.post_grad.is_some_and(|id| graphs.contains_key(&id)));
                graphs.extend(self.load(lowerings.iter().filter_map(|lowering| lowering.traced))?);
            }
            self.add_origins(&mut graphs)?;
        }
        let position = |id: GraphId| graphs.range(..id).count();
        let family = self.family(&graphs, &lowerings);
        let Match { mut nodes, exact } = family.follow(position(from), &[node]).at(position(to));
        family.likeliest_first((position(from), node), position(to), &mut nodes);
        // Two compiles are not stages of each other, however alike.
        Ok((nodes, exact && std::ptr::eq(compile, self.compile_of(to))))
    }

    pub fn trace(&self, start: &Site) -> Result<Trace> {
        let compile = self.compile_of(start.graph);
        let own = self.info(start.graph);
        // Without a compile id, graphs of one kind merely follow each other.
        let is_stage = |&id: &GraphId| {
            let is_apart = own.origin.compile_id.is_none() && self.info(id).kind == own.kind;
            id == start.graph || !is_apart || !compile.documents.is_empty()
        };
        let mut graphs = self.load(compile.graphs.iter().copied().filter(is_stage))?;
        self.add_origins(&mut graphs)?;
        let lowerings = self.lowerings(compile)?;
        let (family, first) = (self.family(&graphs, &lowerings), graphs.range(..start.graph).count());
        let followed = family.follow(first, &start.nodes);
        let pass = family.pass_of((first, start.nodes[0]));
        let step = |(at, &id): (usize, &GraphId)| {
            let Match { nodes, exact } =
                if at == first { Match { nodes: start.nodes.clone(), exact: true } } else { followed.at(at) };
            let other_pass = Some(family.pass_of((at, *nodes.first()?))).filter(|&other| other != pass);
            Some(Step { id, graph: family.graph(at).clone(), nodes, exact: exact && start.exact, other_pass })
        };
        let steps: Vec<Step> = graphs.keys().enumerate().filter_map(step).collect();
        let (sources, sources_are_exact) = sources(start.graph, &steps);
        let kernels = self.kernels_computing(&steps, &lowerings)?;
        Ok(Trace { start: start.clone(), steps, sources, sources_are_exact, kernels })
    }

    /// Like [`Self::trace`], without the gradients of a forward kernel. Nothing if its nodes are unknown.
    pub fn trace_kernel(&self, kernel: &Kernel) -> Result<Option<Trace>> {
        let Some(site) = &kernel.site else { return Ok(None) };
        let mut trace = self.trace(site)?;
        trace.steps.retain(|step| step.other_pass != Some(Pass::Backward));
        trace.kernels = vec![(kernel.clone(), site.exact)];
        Ok(Some(trace))
    }

    fn load(&self, ids: impl IntoIterator<Item = GraphId>) -> Result<Graphs> {
        ids.into_iter().map(|id| Ok((id, self.graph(id)?))).collect()
    }

    /// Adds the graphs that a node's `from` names, and theirs.
    fn add_origins(&self, graphs: &mut Graphs) -> Result<()> {
        let mut pending: Vec<GraphId> = graphs.keys().copied().collect();
        while let Some(id) = pending.pop() {
            let ancestors = graphs[&id].nodes().iter().flat_map(|node| &node.details().from);
            let named: BTreeSet<GraphId> = ancestors.filter_map(|ancestor| self.graph_of(id, ancestor)).collect();
            let new = self.load(named.into_iter().filter(|other| !graphs.contains_key(other)))?;
            pending.extend(new.keys());
            graphs.extend(new);
        }
        Ok(())
    }

    fn family(&self, graphs: &Graphs, lowerings: &[Lowering]) -> Family {
        let (ids, list): (Vec<GraphId>, Vec<Arc<Graph>>) = graphs.clone().into_iter().unzip();
        let member = |id: Option<GraphId>, name: &Name| -> Option<Member> {
            let at = ids.binary_search(&id?).ok()?;
            Some((at, list[at].find(name)?))
        };
        let mut links = Vec::new();
        for (at, graph) in list.iter().enumerate() {
            for (id, node) in graph.nodes().iter().enumerate() {
                let origins = node.details().from.iter();
                links.extend(
                    origins.filter_map(|from| Some(((at, id), member(self.graph_of(ids[at], from), &from.name)?))),
                );
            }
        }
        for lowering in lowerings {
            let link = |made, origin| member(lowering.post_grad, made).zip(member(lowering.traced, origin));
            let listed = lowering.provenance.origins.iter();
            links
                .extend(listed.flat_map(|(made, origins)| origins.iter().filter_map(move |origin| link(made, origin))));
            // A node from a pattern is listed under a name that the traced graph may use for another.
            let frame = |(at, id): Member| list[at].nodes()[id].frame().map(|frame| (&frame.file, frame.line));
            let is_same_line =
                |&(made, origin): &(Member, Member)| frame(made).is_some() && frame(made) == frame(origin);
            let definitions = lowering.code.definitions.iter().filter(|_| !lowering.code.is_backward);
            let commented = definitions.flat_map(|definition| &definition.origins);
            links.extend(commented.filter_map(|(origin, made)| link(made, origin)).filter(is_same_line));
        }
        Family::new(list, links)
    }

    fn kernels_computing(&self, steps: &[Step], lowerings: &[Lowering]) -> Result<Vec<(Kernel, bool)>> {
        let reached: FxHashSet<(GraphId, NodeId)> =
            steps.iter().flat_map(|step| step.nodes.iter().map(|&node| (step.id, node))).collect();
        let mut found = Vec::new();
        for lowering in lowerings {
            for kernel in self.kernel_calls(lowering)? {
                let Some(site) = &kernel.site else { continue };
                if site.nodes.iter().any(|&node| reached.contains(&(site.graph, node))) {
                    let exact = site.exact && steps.iter().any(|step| step.id == site.graph && step.exact);
                    found.push((kernel, exact));
                }
            }
        }
        Ok(found)
    }
}

/// The traced nodes' own lines, and for those that have lost theirs, the lines of what they were made from.
fn sources(start: GraphId, steps: &[Step]) -> (Vec<Source>, bool) {
    let frames = |step: &Step| -> Vec<Source> {
        step.nodes.iter().filter_map(|&id| Some((step.graph.nodes()[id].frame()?.clone(), (step.id, id)))).collect()
    };
    let Some(own) = steps.iter().find(|step| step.id == start) else { return (Vec::new(), false) };
    let (mut sources, mut exact) = (frames(own), own.exact);
    if sources.len() < own.nodes.len() {
        let mut earlier = steps.iter().filter(|step| step.id < start && !frames(step).is_empty());
        let origin =
            earlier.clone().find(|step| step.exact).or_else(|| earlier.next_back().filter(|_| sources.is_empty()));
        exact &= origin.is_none_or(|step| step.exact);
        sources.extend(origin.into_iter().flat_map(frames));
    }
    sources.sort_by(|(a, _), (b, _)| (&a.file, a.line).cmp(&(&b.file, b.line)));
    sources.dedup_by(|(a, _), (b, _)| (&a.file, a.line) == (&b.file, b.line));
    (sources, exact)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::store::{Input, Store, read_all};

    fn open(name: &str) -> Store {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/torch-2.16").join(name);
        Store::default().with(read_all(&[Input::Path(path)], |_| ()).unwrap())
    }

    /// Where the viewer lands, between graphs given by their numbers.
    fn landing(store: &Store, from: usize, name: &str, to: usize) -> (String, bool) {
        let node = store.graph(from - 1).unwrap().find(name).unwrap();
        let (nodes, exact) = store.counterpart(from - 1, node, to - 1).unwrap();
        (store.graph(to - 1).unwrap().nodes()[nodes[0]].name.to_string(), exact)
    }

    #[test]
    fn a_counterpart_uses_the_graphs_between() {
        let (trace, capture) = (open("inductor.trace.log.zst"), open("inductor.capture.json.zst"));
        assert_eq!(landing(&trace, 9, "rsqrt", 1), ("scale".into(), true));
        assert_eq!(landing(&trace, 1, "scale", 7), ("rsqrt".into(), false));
        assert_eq!(landing(&capture, 1, "scale", 5), ("rsqrt".into(), true));
        assert_eq!(landing(&capture, 6, "convert_element_type_126", 1), ("wide".into(), true));
    }

    #[test]
    fn a_counterpart_in_a_recompile_is_a_candidate() {
        assert_eq!(landing(&open("train.log"), 1, "wide_2", 5), ("wide_2".into(), false));
    }

    #[test]
    fn a_line_of_output_code_belongs_to_the_kernel_that_it_defines_or_calls() {
        let store = open("inductor.trace.log.zst");
        let text = store.document_text(0).unwrap();
        let kernel_at = |part: &str| {
            let line = text.lines().position(|line| line.contains(part)).unwrap() + 1;
            store.kernel_at(0, line).unwrap().map(|kernel| (kernel.name.to_string(), kernel.calls))
        };
        assert_eq!(kernel_at(".erf()"), Some(("cpp_fused__unsafe_view_gelu_5".into(), 2)));
        assert_eq!(kernel_at("extern_kernels.addmm("), Some(("extern_kernels.addmm:2".into(), 1)));
        assert_eq!(kernel_at("import torch"), None);
    }
}
