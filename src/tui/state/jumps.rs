//! Jumps between nodes and graphs, and their history.

use std::sync::Arc;

use super::bookmark::Bookmark;
use super::subject::Landing;
use super::{Item, State};
use crate::compile::Workspace as Store;
use crate::model::GraphId;
use crate::model::NodeId;
use crate::tui::action::Action;
use crate::tui::layout::Pane;

const LONGEST_HISTORY: usize = 1000;

/// A node, of the store that it was found in.
pub type Target = (GraphId, NodeId);

/// The places that one jump could have gone to.
struct Siblings {
    store: Store,
    noun: &'static str,
    targets: Vec<Target>,
    at: usize,
}

#[derive(Default)]
pub struct Jumps {
    back: Vec<Bookmark>,
    forward: Vec<Bookmark>,
    siblings: Option<Siblings>,
    /// Until then, the viewer may move by itself, to a crash.
    pub user_has_acted: bool,
    /// The reason of the last error that the user was told of.
    pub known_error: Option<Arc<str>>,
}

impl State {
    /// Puts the present place in the history.
    pub(super) fn leave(&mut self) {
        self.remember_node();
        if self.jumps.back.len() == LONGEST_HISTORY {
            self.jumps.back.remove(0);
        }
        let here = self.wanted.clone().or_else(|| Some(Bookmark::of(&self.store, self.sidebar.selected?)));
        self.jumps.back.extend(here);
        self.jumps.forward.clear();
    }

    pub(super) fn jump(&mut self, item: Item, landing: Landing) {
        self.leave();
        self.open(item, landing);
    }

    pub(super) fn travel(&mut self, back: bool) {
        self.remember_node();
        let Jumps { back: earlier, forward: later, .. } = &mut self.jumps;
        let (from, to) = if back { (earlier, later) } else { (later, earlier) };
        let Some((item, mark)) =
            std::iter::from_fn(|| from.pop()).find_map(|mark| Some((mark.find(&self.store)?, mark)))
        else {
            return self.say(if back { "no earlier jump" } else { "no later jump" });
        };
        to.extend(self.wanted.clone());
        let here = self.current_graph().filter(|_| self.sidebar.selected == Some(item));
        let node = here.zip(mark.node.as_ref()).and_then(|(view, (name, _))| view.graph.find(name));
        self.open(item, node.map_or_else(|| Landing::of(&mark), Landing::Node));
    }

    /// Jumps to `targets[at]`, from which the sibling key goes on to the others.
    pub(super) fn jump_among(&mut self, store: Store, noun: &'static str, targets: Vec<Target>, at: usize) {
        self.leave();
        self.jumps.siblings = Some(Siblings { store, noun, targets, at });
        self.focus = Pane::Main;
        self.visit_sibling(0);
    }

    pub(super) fn visit_sibling(&mut self, step: usize) {
        let Some(Siblings { store, noun, targets, at }) =
            self.jumps.siblings.as_mut().filter(|siblings| !siblings.targets.is_empty())
        else {
            return self.say("this follows a jump to an input, a user or a result");
        };
        *at = (*at + step) % targets.len();
        let (graph, node) = targets[*at];
        let hint = format!(
            "{noun} {} of {}; {} goes to the next",
            *at + 1,
            targets.len(),
            self.settings.keymap.key(Action::Sibling)
        );
        let hint = (targets.len() > 1).then_some(hint);
        let now = Bookmark::of(store, Item::Graph(graph)).find(&self.store).and_then(Item::graph);
        match now.filter(|&now| Arc::ptr_eq(self.store.entry(now), store.entry(graph))) {
            Some(now) => {
                if let Some(hint) = hint {
                    self.say(hint);
                }
                self.open(Item::Graph(now), Landing::Node(node));
            }
            None => self.warn("that graph has been reloaded since; ask again"),
        }
    }

    pub(super) fn follow_data(&mut self, to_inputs: bool) {
        let Some((view, id)) = self.graph().and_then(|view| Some((view, view.selected()?))) else { return };
        let nodes = view.graph.nodes();
        let mut ids: Vec<NodeId> =
            if to_inputs { nodes[id].inputs().collect() } else { view.graph.users(id).collect() };
        // Following the data matters more than following a weight.
        ids.sort_by_key(|&id| to_inputs && nodes[id].details().state.is_some());
        let noun = if to_inputs { "input" } else { "user" };
        if ids.is_empty() {
            return self.say(format!("`{}` has no {noun}s", nodes[id].name));
        }
        self.jump_among(view.store.clone(), noun, ids.into_iter().map(|id| (view.id, id)).collect(), 0);
    }

    /// Lands on the selected node's counterpart if `item` is another stage of its compile.
    pub(super) fn landing_in(&self, item: Item) -> Landing {
        let from = self.current_graph().and_then(|view| Some((view.id, view.selected()?)));
        match (from, item) {
            (Some((graph, node)), Item::Graph(to)) if graph == to => Landing::Node(node),
            (Some((graph, node)), Item::Graph(to))
                if std::ptr::eq(self.store.compile_of(graph), self.store.compile_of(to)) =>
            {
                Landing::Counterpart(graph, node)
            }
            _ => Landing::FirstCall,
        }
    }

    pub(super) fn switch_graph(&mut self, forward: bool) {
        let next = self.sidebar.beyond(forward).find(|item| !matches!(item, Item::Event(_)));
        match next {
            Some(item) => self.jump(item, self.landing_in(item)),
            None => self.say(if forward { "this is the last graph" } else { "this is the first graph" }),
        }
    }

    /// To the same stage of the next compile that has graphs, if it has that stage.
    pub(super) fn switch_compile(&mut self, forward: bool) {
        let here = self.sidebar.selected.and_then(Item::graph);
        let is_elsewhere = |&id: &GraphId| {
            here.is_none_or(|here| !std::ptr::eq(self.store.compile_of(here), self.store.compile_of(id)))
        };
        let Some(found) = self.sidebar.beyond(forward).filter_map(Item::graph).find(is_elsewhere) else {
            return self.say(if forward { "this is the last compile" } else { "this is the first compile" });
        };
        let graphs = &self.store.compile_of(found).graphs;
        let same_stage =
            graphs.iter().find(|&&id| here.is_some_and(|here| self.store.info(here).kind == self.store.info(id).kind));
        self.jump(Item::Graph(*same_stage.unwrap_or(&graphs[0])), Landing::FirstCall);
    }

    pub(super) fn next_event(&mut self) {
        let next = self.sidebar.beyond(true).chain(self.sidebar.items()).find(|item| matches!(item, Item::Event(_)));
        match next {
            Some(item) => self.jump(item, Landing::FirstCall),
            None => self.say("the input has no graph break, recompile, cache hit or error"),
        }
    }
}
