//! The things that the main pane can show, in the order in which they happened.

use crate::index::{IndexedFile, Place};
use crate::model::{DocumentId, EventId, GraphId, Origin};
use crate::store::{Compile, Dump};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Graph(GraphId),
    Event(EventId),
    Document(DocumentId),
}

impl Item {
    pub fn graph(self) -> Option<GraphId> {
        if let Self::Graph(id) = self { Some(id) } else { None }
    }

    pub fn event(self) -> Option<EventId> {
        if let Self::Event(id) = self { Some(id) } else { None }
    }

    /// What caused the compile, then its graphs, and then what came of it.
    pub fn of_compile<'a>(dump: &'a Dump, compile: &'a Compile) -> impl Iterator<Item = Self> + 'a {
        let is_early = |id: EventId| dump.event(id).1.event.kind.precedes_its_graph();
        let early = compile.events.iter().copied().filter(move |&id| is_early(id)).map(Self::Event);
        let late = compile.events.iter().copied().filter(move |&id| !is_early(id)).map(Self::Event);
        let graphs = compile.graphs.iter().copied().map(Self::Graph);
        let code = compile.documents.iter().copied().filter(|&id| dump.document(id).1.is_code()).map(Self::Document);
        early.chain(graphs).chain(code).chain(late)
    }

    pub fn all(dump: &Dump) -> Vec<Self> {
        dump.compiles().iter().flat_map(|compile| Self::of_compile(dump, compile)).collect()
    }

    /// The input that holds it, and where.
    pub fn place(self, dump: &Dump) -> (&IndexedFile, Place) {
        match self {
            Self::Graph(id) => (dump.file_of(id), dump.entry(id).place),
            Self::Event(id) => (dump.event(id).0, dump.event(id).1.place),
            Self::Document(id) => (dump.document(id).0, dump.document(id).1.place),
        }
    }

    pub fn origin(self, dump: &Dump) -> &Origin {
        match self {
            Self::Graph(id) => &dump.info(id).origin,
            Self::Event(id) => &dump.event(id).1.event.origin,
            Self::Document(id) => &dump.document(id).1.origin,
        }
    }
}
