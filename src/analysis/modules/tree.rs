//! The modules of one graph, each with what it holds.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::{ModuleId, Paths, ROOT, owner, parameters};
use crate::model::{Certainty, Graph, NodeId, Op};

#[derive(Clone, Default)]
pub struct Module {
    pub class: Option<Arc<str>>,
    pub certainty: Certainty,
    /// In the order in which they first run, and those of a list by position.
    pub children: Vec<ModuleId>,
    /// With those of its children.
    nodes: usize,
    /// How many nodes each call made, by the call's number.
    pub calls: BTreeMap<u32, usize>,
    /// Equal for modules with the same operations, types and children.
    pub(super) structure: u64,
    is_stated: bool,
    /// Where its nodes begin in [`Tree::by_module`].
    start: usize,
}

pub struct Tree {
    pub paths: Paths,
    modules: Vec<Module>,
    /// The graph's nodes, with each module's own before those of its children.
    by_module: Vec<NodeId>,
}

impl Tree {
    /// `further` are modules that should have a place though no node of `graph` is theirs.
    pub fn of<'a>(graph: &Graph, further: impl IntoIterator<Item = (&'a str, Certainty)>) -> Self {
        let mut tree = Self { paths: Paths::default(), modules: vec![Module::default()], by_module: Vec::new() };
        let owners = tree.add_nodes(graph);
        tree.add_holders(graph);
        for (path, certainty) in further {
            tree.add(path, certainty);
        }
        tree.sum_up();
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
        self.by_module[self.span(id)].iter().copied()
    }

    fn span(&self, id: ModuleId) -> Range<usize> {
        self.modules[id].start..self.modules[id].start + self.modules[id].nodes
    }

    fn add(&mut self, path: &str, certainty: Certainty) -> ModuleId {
        let id = self.paths.add(path);
        self.modules.resize_with(self.paths.count(), Module::default);
        self.modules[id].is_stated |= certainty.is_stated();
        id
    }

    /// Gives each node's innermost module.
    fn add_nodes(&mut self, graph: &Graph) -> Vec<ModuleId> {
        let mut owners = Vec::with_capacity(graph.nodes().len());
        for run in graph.nodes().chunk_by(|a, b| std::ptr::eq(&*a.modules, &*b.modules)) {
            let mut id = ROOT;
            for call in run[0].modules.iter() {
                id = self.add(&call.path, call.certainty);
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

    /// Adds the modules that hold parameters and buffers. Layers whose parameters differ are not alike.
    fn add_holders(&mut self, graph: &Graph) {
        for state in graph.nodes().iter().filter_map(|node| node.details().state.as_ref()) {
            self.add(owner(&state.path), state.certainty);
        }
        for node in parameters(graph).map(|id| &graph.nodes()[id]) {
            let holder = node.details().state.as_ref().and_then(|state| self.paths.find(owner(&state.path)));
            let value = node.value.as_ref().map(|value| (&value.dtype, &value.shape));
            let module = &mut self.modules[holder.unwrap_or(ROOT)];
            module.structure = module.structure.wrapping_add(FxBuildHasher.hash_one(value));
        }
    }

    fn sum_up(&mut self) {
        for id in 1..self.modules.len() {
            self.modules[self.paths.parent(id)].children.push(id);
        }
        for id in (0..self.modules.len()).rev() {
            let mut module = std::mem::take(&mut self.modules[id]);
            if module.children.iter().all(|&child| self.paths.index(child).is_some()) {
                module.children.sort_by_key(|&child| self.paths.index(child));
            }
            let mut structure = DefaultHasher::new();
            (module.structure, &module.class, module.calls.len()).hash(&mut structure);
            for &id in &module.children {
                let child = &self.modules[id];
                (self.paths.name(id), child.structure).hash(&mut structure);
                module.nodes += child.nodes;
                module.is_stated |= child.is_stated;
            }
            module.structure = structure.finish();
            module.certainty = Certainty::stated_if(module.is_stated || id == ROOT);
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
        self.by_module = vec![NodeId::default(); owners.len()];
        for (node, &id) in owners.iter().enumerate() {
            self.by_module[next[id]] = NodeId::new(node);
            next[id] += 1;
        }
    }
}
