//! Keys that follow a node through the stages: its counterpart, its trace, and the way from a crash to it.

use anyhow::{Context, bail};

use super::bookmark::Bookmark;
use super::subject::Landing;
use super::{GraphView, Item, Overlay, State, Subject};
use crate::answer;
use crate::model::EventId;
use crate::model::GraphId;
use crate::model::Site;
use crate::model::{EventKind, NodeId};
use crate::present::places::Places;
use crate::present::{listing, trace};
use crate::style::{Role, Styled};
use crate::tui::action::Action;
use crate::tui::jobs::Lane;

/// Where to land in `view` when coming from `node` of another stage, and how sure that is.
pub fn counterpart(view: &GraphView, from: GraphId, node: NodeId) -> (NodeId, Option<String>) {
    let name = view
        .store
        .graph(from)
        .ok()
        .and_then(|graph| Some(graph.nodes().get(node.index())?.name.clone()))
        .unwrap_or_default();
    let found = view.store.counterpart(from, node, view.id).unwrap_or_default();
    let (nodes, exact) = (found.nodes, found.certainty.is_stated());
    let note = match (nodes.len(), exact) {
        (0, _) => format!("no counterpart of `{name}` was found here"),
        (1, true) => format!("the counterpart of `{name}`"),
        (count, true) => format!("one of {count} counterparts of `{name}`"),
        (1, false) => format!("a candidate for `{name}`, inferred from source lines"),
        (count, false) => format!("one of {count} candidates for `{name}`, inferred from source lines"),
    };
    (nodes.first().copied().unwrap_or_else(|| view.first_call()), Some(note))
}

impl State {
    pub(super) fn show_trace(&mut self) {
        let (store, node, code) = match &self.subject {
            Subject::Graph(view) => (view.store.clone(), view.selected().map(|node| (view.id, node)), None),
            Subject::Document(view) => (view.store.clone(), None, Some((view.id, view.cursor.at + 1))),
            _ => return self.say("select a node or a kernel to trace"),
        };
        self.answer("tracing", move |_| {
            let kernel = code
                .map(|(document, line)| {
                    store.kernel_at(document, line)?.context("this line defines and calls no kernel")
                })
                .transpose()?;
            let traced = match (&kernel, node) {
                (Some(kernel), _) => answer::trace::of_kernel(&store, kernel)?,
                (None, Some((graph, node))) => answer::trace::of_site(&store, &Site::of_node(graph, node))?,
                (None, None) => bail!("select a node to trace"),
            };
            let rows = trace::rows(&store, &Places::new(&store), &traced);
            Ok(Overlay::results(
                Styled::new(Role::Title, "Trace"),
                store,
                Vec::from_iter(rows.into_iter().map(|row| (row.text, row.jump))),
            ))
        });
    }

    fn last_error(&self) -> Option<EventId> {
        self.store.events().filter(|&id| self.store.event(id).1.event.kind == EventKind::Error).last()
    }

    /// From the error on screen, or else the last one, to the node that raised it.
    pub(super) fn go_to_crash(&mut self) {
        let shown = if let Some(Item::Event(id)) = self.sidebar.selected { Some(id) } else { None };
        let shown = shown.filter(|&id| self.store.event(id).1.event.kind == EventKind::Error);
        let Some(event) = shown.or_else(|| self.last_error()) else { return self.say("the input has no error") };
        let store = self.store.clone();
        self.spawn(
            Lane::Question,
            move |_| (answer::crash::site(&store, event), store),
            move |state, (site, store)| {
                let reason = store.event(event).1.event.reason.clone().unwrap_or_default();
                match site {
                    Ok(Some(site)) => {
                        let note = match site.nodes.len() {
                            _ if site.certainty.is_stated() => "this node crashed".to_owned(),
                            1 => format!("a candidate for the crash ({})", answer::trace::RUN_ADVICE),
                            count => format!(
                                "one of {count} candidates for the crash ({} goes on; {})",
                                state.settings.keymap.key(Action::Sibling),
                                answer::trace::RUN_ADVICE
                            ),
                        };
                        state.jump_among(
                            store,
                            "candidate",
                            site.nodes.iter().map(|&node| (site.graph, node)).collect(),
                            0,
                        );
                        state.message = Some(Styled::new(Role::Error, format!("{note}: ")).with(Role::Plain, reason));
                    }
                    Ok(None) => {
                        let now =
                            Bookmark::of(&store, Item::Event(event)).find(&state.store).filter(|_| shown.is_none());
                        if let Some(item) = now {
                            state.jump(item, Landing::FirstCall);
                        }
                        state.say("nothing ties this error to a node");
                    }
                    Err(error) => state.warn(format!("{error:#}")),
                }
            },
        );
    }

    /// When a running program crashes, the viewer goes there, unless the user is looking at something.
    pub(super) fn notice_crash(&mut self) {
        let is_live = self.settings.piped || self.settings.program.is_some();
        let Some(event) = self.last_error().filter(|_| is_live) else { return };
        let event = &self.store.event(event).1.event;
        let Some(line) = (self.jumps.known_error != event.reason).then(|| listing::event(event, None)) else { return };
        self.jumps.known_error = event.reason.clone();
        if self.jumps.user_has_acted {
            self.message =
                Some(line.with(Role::Dim, format!(" ({} goes there)", self.settings.keymap.key(Action::Crash))));
        } else {
            self.go_to_crash();
        }
    }
}
