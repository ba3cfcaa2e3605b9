//! Pairs a compile's forward and backward graphs with each other and with their generated code, and plans each.

use std::sync::Arc;

use anyhow::Result;

use super::Scope;
use crate::analysis::memory::{self, Passes, Plan, Sizes, TurnKind};
use crate::analysis::modules;
use crate::compile::{Compiled, Workspace};
use crate::model::{CompileIndex, DocumentId, Graph, GraphId, Kind, Node, NodeId, Op};

/// A forward pass with its backward pass. A compile has several if DDP has split it into buckets.
pub struct Part {
    pub compile: CompileIndex,
    pub forward: PlannedPass,
    pub backward: Option<PlannedPass>,
    /// The compile's first graph, if this is its first part.
    pub(super) traced: Option<(GraphId, Arc<Graph>)>,
    /// Of `traced`, if it shows its parameters.
    pub(super) parameter_bytes: Option<u64>,
    pub(super) is_optimizer: bool,
}

pub struct PlannedPass {
    /// The graph whose nodes the plan names.
    pub graph: Option<(GraphId, Arc<Graph>)>,
    /// The generated code that the plan was read from. Without it, the plan is that of the graph.
    pub document: Option<DocumentId>,
    pub plan: Plan,
}

#[derive(Default)]
struct Pair {
    forward: Option<GraphId>,
    backward: Option<GraphId>,
}

impl Part {
    pub(super) fn pass(&self, turn: TurnKind) -> &PlannedPass {
        match (&self.backward, turn) {
            (Some(backward), TurnKind::Backward { .. }) => backward,
            _ => &self.forward,
        }
    }

    /// Whether it trains, though the input has only its forward pass.
    pub fn lacks_its_backward(&self) -> bool {
        self.backward.is_none() && self.forward.plan.expects_backward()
    }

    pub(super) fn passes(&self) -> Passes<'_> {
        Passes { forward: &self.forward.plan, backward: self.backward.as_ref().map(|pass| &pass.plan) }
    }
}

impl PlannedPass {
    pub fn graph_id(&self) -> Option<GraphId> {
        self.graph.as_ref().map(|(id, _)| *id)
    }

    pub fn node(&self, id: Option<NodeId>) -> Option<&Node> {
        Some(&self.graph.as_ref()?.1.nodes()[id?])
    }
}

pub fn plan(compiled: &Compiled<'_>, index: CompileIndex, scope: &Scope, sizes: &mut Sizes) -> Result<Vec<Part>> {
    let workspace = compiled.workspace;
    let graphs = last_attempt(compiled);
    let mut pairs = pair_graphs(workspace, &graphs);
    if pairs.is_empty() {
        let graph = graphs.iter().copied().find(|&id| scope.names(id)).or(graphs.first().copied());
        pairs.push(Pair { forward: graph, ..Pair::default() });
    }
    let mut parts = Vec::new();
    for pair in pairs {
        let Some(forward) = plan_pass(compiled, pair.forward, sizes)? else { continue };
        let backward = plan_pass(compiled, pair.backward, sizes)?;
        parts.push(Part {
            compile: index,
            forward,
            backward,
            traced: None,
            parameter_bytes: Some(0),
            is_optimizer: false,
        });
    }
    let traced = graphs.iter().copied().find(|&id| workspace.info(id).kind.is_traced());
    let first = load(workspace, traced.or_else(|| parts.first()?.forward.graph_id()))?;
    if first.as_ref().is_some_and(|(_, graph)| is_optimizer(graph)) {
        parts.iter_mut().for_each(|part| part.is_optimizer = true);
    } else if let Some(part) = parts.first_mut() {
        part.parameter_bytes = first.as_ref().and_then(|(_, graph)| parameter_bytes(graph, sizes));
        part.traced = first;
    }
    Ok(parts)
}

/// The compile's graphs without subgraphs, and without those of an attempt that Dynamo started over.
fn last_attempt(compiled: &Compiled<'_>) -> Vec<GraphId> {
    let workspace = compiled.workspace;
    let mut graphs: Vec<GraphId> =
        compiled.compile.graphs.iter().copied().filter(|&id| workspace.parent(id).is_none()).collect();
    let kind_at = |at: usize| workspace.info(graphs[at]).kind;
    let restart = (1..graphs.len())
        .rfind(|&at| kind_at(at) == Kind::Dynamo && matches!(kind_at(at - 1), Kind::Forward | Kind::Backward));
    graphs.split_off(restart.unwrap_or(0))
}

fn pair_graphs(workspace: &Workspace, graphs: &[GraphId]) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = Vec::new();
    for &id in graphs {
        let open = pairs.last_mut().filter(|pair| pair.backward.is_none());
        let has_as_many_nodes = |other: GraphId| workspace.node_count(other).ok() == workspace.node_count(id).ok();
        match (workspace.info(id).kind, open) {
            // Some logs print a forward graph twice.
            (Kind::Forward, Some(pair)) if pair.forward.is_some_and(has_as_many_nodes) => pair.forward = Some(id),
            (Kind::Forward, _) => pairs.push(Pair { forward: Some(id), ..Pair::default() }),
            (Kind::Backward, Some(pair)) => pair.backward = Some(id),
            _ => {}
        }
    }
    pairs
}

fn plan_pass(compiled: &Compiled<'_>, graph: Option<GraphId>, sizes: &mut Sizes) -> Result<Option<PlannedPass>> {
    let graph = load(compiled.workspace, graph)?;
    Ok(graph.map(|(id, graph)| PlannedPass {
        plan: memory::plan_of_graph(&graph, sizes),
        graph: Some((id, graph)),
        document: None,
    }))
}

fn load(workspace: &Workspace, id: Option<GraphId>) -> Result<Option<(GraphId, Arc<Graph>)>> {
    id.map(|id| Ok((id, workspace.graph(id)?))).transpose()
}

fn parameter_bytes(graph: &Graph, sizes: &mut Sizes) -> Option<u64> {
    // A called module's parameters are not in the graph.
    if !modules::shows_parameters(graph) || graph.nodes().iter().any(|node| node.op == Some(Op::CallModule)) {
        return None;
    }
    modules::parameters(graph)
        .try_fold(0u64, |sum, id| sum.checked_add(sizes.bytes(graph.nodes()[id].value.as_ref()?)?))
}

fn is_optimizer(graph: &Graph) -> bool {
    let last_call = graph.nodes().iter().rfind(|node| node.is_call() && !node.stack.is_empty());
    last_call.is_some_and(|node| node.stack.iter().any(|frame| frame.file.contains("torch/optim/")))
}
