//! Chooses and loads the subject, and keeps it through reloads.

use super::bookmark::Bookmark;
use super::subject::{self, Landing};
use super::{Item, State, Subject};
use crate::model::GraphId;
use crate::model::NodeId;
use crate::tui::jobs::{Lane, Ticket};

/// A graph that keeps growing gets one load at a time, or none would ever end.
#[derive(Default)]
pub struct Loading {
    pub busy: bool,
    /// The inputs have changed since the load began.
    outdated: bool,
}

impl State {
    fn stop_loading(&mut self) {
        self.loading = Loading::default();
        self.cancel(Lane::Subject);
    }

    /// Shows `item` because the user chose it.
    pub(super) fn open(&mut self, item: Item, landing: Landing) {
        self.wanted = Some(Bookmark::of(&self.store, item));
        (self.settings.graph, self.settings.node) = (None, None);
        self.sidebar.select(item);
        if let (Some(view), Landing::Node(id)) = (self.current_graph(), &landing)
            && *id < view.graph.end()
        {
            self.stop_loading();
            return self.select_node(*id);
        }
        let exact = matches!(landing, Landing::Node(_) | Landing::Named(..));
        self.load(item, landing, move |state| {
            state.refilter(exact);
            state.remember_node();
        });
    }

    fn load(&mut self, item: Item, landing: Landing, then: impl FnOnce(&mut Self) + Send + 'static) {
        let store = self.store.clone();
        self.loading = Loading { busy: true, outdated: false };
        self.spawn(
            Lane::Subject,
            move |_| subject::load(store, item, landing),
            |state, loaded| {
                let (subject, note) = loaded.unwrap_or_else(|error| (Subject::Unreadable(format!("{error:#}")), None));
                let old = std::mem::replace(&mut state.subject, subject);
                state.spawn(Lane::Discard, |_| drop(old), |_, ()| ());
                [Lane::Filter, Lane::Search].into_iter().for_each(|lane| state.cancel(lane));
                state.source.forget_files();
                if let Some(note) = note {
                    state.say(note);
                }
                then(state);
                if let (true, Some(item)) = (std::mem::take(&mut state.loading).outdated, state.sidebar.selected) {
                    state.reload(item);
                }
            },
        );
    }

    /// Selects a node of the graph on screen, even one that the filter hides.
    pub(super) fn select_node(&mut self, id: NodeId) {
        if self.graph_mut().is_some_and(|view| !view.select(id)) {
            self.set_filter(None);
            self.graph_mut().map(|view| view.select(id));
            self.say("the filter hid this node, and is cleared");
        }
        self.remember_node();
    }

    /// Notes that the user chose the selected node.
    pub(super) fn remember_node(&mut self) {
        let Some(view) = self.current_graph() else { return };
        let node = view.selected().zip(view.node()).map(|(id, node)| (node.name.clone(), id));
        let item = Item::Graph(self.sidebar.selected.and_then(Item::graph).unwrap_or(view.id));
        self.wanted.insert(Bookmark::of(&self.store, item)).node = node;
        self.source.frame = None;
    }

    /// After an update: stays on what was chosen, or on the nearest thing to it.
    pub(super) fn follow_selection(&mut self) {
        if self.start_where_asked() {
            return;
        }
        let nearest = || self.wanted.as_ref().and_then(|_| self.sidebar.item(self.sidebar.cursor.at));
        let first = || self.sidebar.items().find(|item| item.graph().is_some()).or_else(|| self.sidebar.items().next());
        let Some(item) = self.wanted.as_ref().and_then(|mark| mark.find(&self.store)).or_else(nearest).or_else(first)
        else {
            self.stop_loading();
            self.subject = Subject::Nothing;
            return;
        };
        self.sidebar.select(item);
        self.loading.outdated = self.loading.busy;
        if !self.loading.busy {
            self.reload(item);
        }
    }

    /// Loads what is selected again if it has changed.
    fn reload(&mut self, item: Item) {
        if self.keep_up() {
            return;
        }
        let landing = self.wanted.as_ref().map_or(Landing::FirstCall, Landing::of);
        let before = self
            .graph()
            .and_then(|view| if view.graph.info.complete { Some(view.graph.clone()) } else { view.before.clone() });
        let cursor = self.main_cursor().copied();
        self.load(item, landing, move |state| {
            match (&mut state.subject, cursor) {
                (Subject::Graph(view), Some(old)) => {
                    view.before = before;
                    view.cursor.top = view.cursor.at.saturating_sub(old.at.saturating_sub(old.top));
                }
                (Subject::Event(view), Some(old)) => view.cursor = old,
                (Subject::Document(view), Some(old)) => view.cursor = old,
                _ => {}
            }
            state.refilter(false);
        });
    }

    /// Moves what is on screen to the newest state of the inputs, if it is unchanged there.
    fn keep_up(&mut self) -> bool {
        let is_current = self.current_graph().is_some();
        match (&mut self.subject, self.sidebar.selected) {
            (Subject::Graph(view), Some(Item::Graph(id))) if is_current => {
                (view.store, view.id) = (self.store.clone(), id)
            }
            (Subject::Document(view), Some(Item::Document(id)))
                if std::ptr::eq(view.store.document(view.id).1, self.store.document(id).1) =>
            {
                (view.store, view.id) = (self.store.clone(), id);
            }
            _ => return false,
        }
        true
    }

    /// Goes to `--graph` and `--node` once they can be found.
    fn start_where_asked(&mut self) -> bool {
        let (graph, node) = (self.settings.graph.clone(), self.settings.node.clone());
        let may_grow = self.is_scanning() || self.is_fed();
        if self.store.is_empty() || (graph.is_none() && (node.is_none() || self.is_scanning())) {
            return false;
        }
        match (crate::answer::select::graphs(&self.store, graph.as_deref()), node) {
            (Ok(ids), Some(node)) if ids.len() > 1 => {
                (self.settings.graph, self.settings.node) = (None, None);
                self.open_first_with(ids, node);
                return false;
            }
            (Ok(ids), node) if !ids.is_empty() => self.open(
                Item::Graph(ids[0]),
                node.map_or(Landing::FirstCall, |name| Landing::Named(name.into(), NodeId::default())),
            ),
            (Err(error), _) if !may_grow => {
                self.settings.graph = None;
                self.warn(error.to_string());
                return false;
            }
            _ => return false,
        }
        true
    }

    fn open_first_with(&mut self, ids: Vec<GraphId>, name: String) {
        let store = self.store.clone();
        let search = move |ticket: &Ticket| {
            let has_node = |&id: &GraphId| store.parse(id).is_ok_and(|graph| graph.find(&name).is_some());
            let found = ids.into_iter().take_while(|_| !ticket.is_stale()).find(has_node);
            (found.map(|id| Bookmark::of(&store, Item::Graph(id))), name)
        };
        self.spawn(Lane::Question, search, |state, (mark, name)| match mark.and_then(|mark| mark.find(&state.store)) {
            Some(item) => state.open(item, Landing::Named(name.into(), NodeId::default())),
            None => state.warn(format!("no graph has a node `{name}`")),
        });
    }
}
