//! What the main pane shows: a graph, an event or generated code.

use std::sync::Arc;

use anyhow::Result;

use super::bookmark::Bookmark;
use super::{Cursor, GraphView, Item, State};
use crate::analysis::lines::LineIndex;
use crate::compile::Workspace as Store;
use crate::index::IndexedFile;
use crate::model::DocumentId;
use crate::model::EventId;
use crate::model::GraphId;
use crate::model::{Event, EventKind, Name, NodeId};
use crate::parse::event::CACHE_ADVICE;
use crate::present::listing;
use crate::source::SourceFile;
use crate::style::{Role, Styled};
use crate::tui::layout::Pane;

pub enum Subject {
    Nothing,
    Graph(Box<GraphView>),
    Event(Box<EventView>),
    Document(DocumentView),
    Unreadable(String),
}

pub struct EventView {
    pub file: Arc<IndexedFile>,
    pub event: Event,
    pub lines: Arc<LineIndex>,
    pub cursor: Cursor,
    /// The text, wrapped to `width`.
    pub rows: Vec<Styled>,
    width: u16,
    text: Vec<Styled>,
}

pub struct DocumentView {
    pub store: Store,
    pub id: DocumentId,
    pub text: Arc<SourceFile>,
    pub cursor: Cursor,
}

/// Which node to select in a graph once it is loaded.
pub enum Landing {
    FirstCall,
    Node(NodeId),
    /// By name, or else at this position.
    Named(Name, NodeId),
    /// On what this node of another stage became, or came from.
    Counterpart(GraphId, NodeId),
}

impl Landing {
    pub fn of(mark: &Bookmark) -> Self {
        mark.node.clone().map_or(Self::FirstCall, |(name, position)| Self::Named(name, position))
    }

    /// The node, and what must be said of it.
    fn resolve(self, view: &GraphView) -> (NodeId, Option<String>) {
        match self {
            Self::FirstCall => (view.first_call(), None),
            Self::Node(id) => (id, None),
            Self::Named(name, position) => view
                .named(&name)
                .map_or_else(|| (position, Some(format!("this graph has no node `{name}`"))), |id| (id, None)),
            Self::Counterpart(graph, node) => super::tracing::counterpart(view, graph, node),
        }
    }
}

fn load_event(store: &Store, id: EventId) -> Result<EventView> {
    let (file, entry) = store.event(id);
    let event = entry.event.clone();
    let mut lines = LineIndex::default();
    if let Some(frame) = &event.place {
        lines.add(frame);
    }
    let mut text = vec![
        listing::event(&event, event.place.as_ref().map(|frame| frame.short_place()).as_deref()),
        Styled::default(),
    ];
    text.extend((event.kind == EventKind::CacheHit).then(|| Styled::new(Role::Plain, CACHE_ADVICE)));
    text.extend(
        store.event_detail(id)?.iter().flat_map(|detail| detail.lines()).map(|line| Styled::new(Role::Plain, line)),
    );
    Ok(EventView {
        file: file.clone(),
        event,
        lines: Arc::new(lines),
        cursor: Cursor::default(),
        rows: Vec::new(),
        width: 0,
        text,
    })
}

/// The subject, and what must be said of where it opened.
pub fn load(store: Store, item: Item, landing: Landing) -> Result<(Subject, Option<String>)> {
    Ok(match item {
        Item::Graph(id) => {
            let mut view = GraphView::load(store, id)?;
            let (node, note) = landing.resolve(&view);
            view.select(node);
            view.cursor.top = view.cursor.at.saturating_sub(2);
            (Subject::Graph(Box::new(view)), note)
        }
        Item::Event(id) => (Subject::Event(Box::new(load_event(&store, id)?)), None),
        Item::Document(id) => {
            let text = Arc::new(SourceFile::new(None, &store.document_text(id)?));
            (Subject::Document(DocumentView { store, id, text, cursor: Cursor::default() }), None)
        }
    })
}

impl State {
    pub fn graph(&self) -> Option<&GraphView> {
        if let Subject::Graph(view) = &self.subject { Some(view) } else { None }
    }

    pub(super) fn graph_mut(&mut self) -> Option<&mut GraphView> {
        if let Subject::Graph(view) = &mut self.subject { Some(view) } else { None }
    }

    /// The graph on screen, if that is the selected one as the inputs have it now, and not one being replaced.
    pub(super) fn current_graph(&self) -> Option<&GraphView> {
        let id = self.sidebar.selected?.graph()?;
        self.graph().filter(|view| Arc::ptr_eq(view.store.entry(view.id), self.store.entry(id)))
    }

    pub fn main_cursor(&self) -> Option<&Cursor> {
        match &self.subject {
            Subject::Graph(view) => Some(&view.cursor),
            Subject::Event(view) => Some(&view.cursor),
            Subject::Document(view) => Some(&view.cursor),
            Subject::Nothing | Subject::Unreadable(_) => None,
        }
    }

    pub(super) fn step_subject(&mut self, rows: isize) {
        match &mut self.subject {
            Subject::Graph(view) => view.step(rows),
            Subject::Event(view) => view.cursor.scroll(rows, self.layout.rows(Pane::Main), view.rows.len()),
            Subject::Document(view) => view.cursor.step(rows, view.text.line_count() as usize, |_| true),
            Subject::Nothing | Subject::Unreadable(_) => {}
        }
        self.remember_node();
    }

    pub(super) fn settle_subject(&mut self) {
        let area = self.layout.content(Pane::Main);
        match &mut self.subject {
            _ if area.is_empty() => {}
            Subject::Graph(view) => view.cursor.keep_visible(area.height.into(), view.rows.len()),
            Subject::Document(view) => view.cursor.keep_visible(area.height.into(), view.text.line_count() as usize),
            Subject::Event(view) if view.width != area.width => {
                view.width = area.width;
                view.rows = view.text.iter().flat_map(|line| line.wrapped(area.width.into())).collect();
            }
            _ => {}
        }
    }
}
