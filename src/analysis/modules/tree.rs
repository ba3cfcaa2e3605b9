//! The modules of one graph, each with what it holds.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{ModuleId, Paths, ROOT, owner};
use crate::analysis::memory::{SavedTensor, Size};
use crate::model::{Graph, Kind, NodeId, Op};

/// Every figure includes the module's children.
#[derive(Clone, Default)]
pub struct Module {
    pub class: Option<Arc<str>>,
    /// The dump does not state this module; graphview worked it out.
    pub inferred: bool,
    /// In the order in which they first run, and those of a list by position.
    pub children: Vec<ModuleId>,
    pub nodes: usize,
    /// How many nodes each call made, by the call's number.
    pub calls: BTreeMap<u32, usize>,
    pub parameters: Size,
    pub saved: Size,
    /// Equal for modules with the same operations, types and children.
    pub(super) structure: u64,
    is_stated: bool,
    /// Where its nodes begin in [`Tree::by_module`].
    start: usize,
}

pub struct Tree {
    pub paths: Paths,
    modules: Vec<Module>,
    /// Whether [`Module::saved`] is known.
    pub has_saved: bool,
    /// The graph's nodes, with each module's own before those of its children.
    by_module: Vec<u32>,
}

impl Tree {
    /// `saved` is the forward graph of the compile, and what that keeps for backward.
    pub fn of(graph: &Graph, saved: Option<(&Graph, &[SavedTensor])>) -> Self {
        let (paths, modules) = (Paths::default(), vec![Module::default()]);
        let mut tree = Self { paths, modules, has_saved: saved.is_some(), by_module: Vec::new() };
        let owners = tree.add_nodes(graph);
        tree.add_parameters(graph);
        if let Some((forward, tensors)) = saved {
            for tensor in tensors {
                let innermost = forward.nodes()[tensor.node].modules.last();
                let id = innermost.map_or(ROOT, |call| tree.add(&call.path, call.inferred));
                tree.modules[id].saved += &tensor.size;
            }
        }
        tree.sum_up(shows_parameters(graph));
        tree.sort_nodes(&owners);
        tree
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id]
    }

    /// Every module, each before its children.
    pub fn in_order(&self) -> impl Iterator<Item = ModuleId> + '_ {
        let mut waiting = vec![ROOT];
        std::iter::from_fn(move || waiting.pop().inspect(|&id| waiting.extend(self.modules[id].children.iter().rev())))
    }

    /// The nodes of the module and of its children, in no particular order.
    pub fn nodes(&self, id: ModuleId) -> impl Iterator<Item = NodeId> + '_ {
        self.by_module[self.span(id)].iter().map(|&node| node as NodeId)
    }

    fn span(&self, id: ModuleId) -> Range<usize> {
        self.modules[id].start..self.modules[id].start + self.modules[id].nodes
    }

    fn add(&mut self, path: &str, inferred: bool) -> ModuleId {
        let id = self.paths.add(path);
        self.modules.resize_with(self.paths.count(), Module::default);
        self.modules[id].is_stated |= !inferred;
        id
    }

    /// Gives each node's innermost module.
    fn add_nodes(&mut self, graph: &Graph) -> Vec<ModuleId> {
        let mut owners = Vec::with_capacity(graph.nodes().len());
        for run in graph.nodes().chunk_by(|a, b| std::ptr::eq(&*a.modules, &*b.modules)) {
            let mut id = ROOT;
            for call in run[0].modules.iter() {
                id = self.add(&call.path, call.inferred);
                let module = &mut self.modules[id];
                *module.calls.entry(call.call).or_default() += run.len();
                module.class = module.class.take().or_else(|| call.class.clone());
            }
            let module = &mut self.modules[id];
            module.nodes += run.len();
            // A sum, because passes reorder the nodes of one layer and not of another.
            for node in run.iter().filter(|_| id != ROOT) {
                let operation = match node.op {
                    // Without its class, nothing says that a called module is like the next in its list.
                    Some(Op::CallModule) if module.class.is_none() => self.paths.name(id),
                    Some(Op::CallModule | Op::GetAttr) => "",
                    _ => node.target(),
                };
                let value = node.value.as_ref().map(|value| (&value.dtype, &value.shape));
                module.structure = module.structure.wrapping_add(FxBuildHasher.hash_one((operation, value)));
            }
            owners.resize(owners.len() + run.len(), id);
        }
        owners
    }

    fn add_parameters(&mut self, graph: &Graph) {
        let mut seen = FxHashSet::default();
        for (at, node) in graph.nodes().iter().enumerate() {
            if node.op == Some(Op::CallModule) && !node.modules.is_empty() {
                // The called module's parameters, if it has any, are not in the graph.
                let id = self.add(node.module_path(), true);
                self.modules[id].parameters += &Size::unknown();
            }
            let Some(state) = &node.details().state else { continue };
            let id = self.add(owner(&state.path), state.inferred);
            // Two models in one graph have the same paths, but each reads its own inputs.
            let is_repeat = !seen.insert(&*state.path) && (node.op == Some(Op::GetAttr) || graph.users(at).len() == 0);
            if !state.is_buffer && !is_repeat {
                self.modules[id].parameters += &Size::of(node);
            }
        }
    }

    fn sum_up(&mut self, shows_parameters: bool) {
        for id in 1..self.modules.len() {
            self.modules[self.paths.parent(id)].children.push(id);
        }
        for id in (0..self.modules.len()).rev() {
            let mut module = std::mem::take(&mut self.modules[id]);
            if module.children.iter().all(|&child| self.paths.index(child).is_some()) {
                module.children.sort_by_key(|&child| self.paths.index(child));
            }
            let mut structure = DefaultHasher::new();
            (module.structure, &module.class, &module.parameters, module.calls.len()).hash(&mut structure);
            for &id in &module.children {
                let child = &self.modules[id];
                (self.paths.name(id), child.structure).hash(&mut structure);
                module.nodes += child.nodes;
                module.parameters += &child.parameters;
                module.saved += &child.saved;
                module.is_stated |= child.is_stated;
            }
            if !shows_parameters {
                module.parameters = Size::unknown();
            }
            (module.structure, module.inferred) = (structure.finish(), !module.is_stated && id != ROOT);
            self.modules[id] = module;
        }
    }

    fn sort_nodes(&mut self, owners: &[ModuleId]) {
        for id in 0..self.modules.len() {
            let mut end = self.span(id).end;
            for at in (0..self.modules[id].children.len()).rev() {
                let child = self.modules[id].children[at];
                end -= self.modules[child].nodes;
                self.modules[child].start = end;
            }
        }
        let mut next: Vec<usize> = self.modules.iter().map(|module| module.start).collect();
        self.by_module = vec![0; owners.len()];
        for (node, &id) in owners.iter().enumerate() {
            self.by_module[next[id]] = node as u32;
            next[id] += 1;
        }
    }
}

/// Whether a graph in which no parameter is known can be taken to have none.
fn shows_parameters(graph: &Graph) -> bool {
    let nodes = graph.nodes();
    let hides_some = nodes.iter().any(|node| node.op == Some(Op::CallModule) && node.modules.is_empty());
    !hides_some
        && (nodes.iter().any(|node| node.details().state.is_some())
            || (graph.info.complete && matches!(graph.info.kind, Kind::Dynamo | Kind::PreGrad | Kind::Export)))
}
