//! Sorts graphs, events and documents under the compile that they belong to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DocumentId, Dump, EventId, GraphId};
use crate::model::{EventKind, Kind, Origin};

/// One compile of one process. Whatever names no compile is grouped with its like before it.
#[derive(Clone, Debug, Default)]
pub struct Compile {
    pub origin: Origin,
    /// The position of the file in which it starts.
    pub file: usize,
    pub graphs: Vec<GraphId>,
    pub events: Vec<EventId>,
    pub documents: Vec<DocumentId>,
    pub(super) has_dynamo: bool,
}

#[derive(Clone, Copy)]
enum Item {
    Graph(GraphId),
    Event(EventId),
    Document(DocumentId),
}

pub fn group(dump: &Dump) -> Vec<Compile> {
    let mut compiles: Vec<Compile> = Vec::new();
    let mut latest: FxHashMap<(&str, &Origin), usize> = FxHashMap::default();
    let mut seen_events = FxHashSet::default();
    for (index, file) in dump.files().iter().enumerate() {
        for (_, origin, item) in items_in_order(dump, index) {
            let key = (&*file.group, origin);
            let is_dynamo =
                matches!(item, Item::Graph(id) if dump.info(id).kind == Kind::Dynamo && dump.parent(id).is_none());
            let goes_on = |&at: &usize| {
                // A second run in one file uses the same ids again. Dynamo's graph twice in a row is one compile.
                let follows_dynamo = || {
                    at + 1 == compiles.len()
                        && compiles[at].graphs.last().is_some_and(|&id| dump.info(id).kind == Kind::Dynamo)
                };
                let is_rerun = is_dynamo && compiles[at].has_dynamo && !follows_dynamo();
                let was_interrupted =
                    origin.compile_id.is_none() && compiles[compiles.len() - 1].origin.compile_id.is_some();
                !is_rerun && !was_interrupted
            };
            let at = latest.get(&key).copied().filter(goes_on).unwrap_or(compiles.len());
            if at == compiles.len() {
                latest.insert(key, at);
                compiles.push(Compile { origin: origin.clone(), file: index, ..Compile::default() });
            }
            let compile = &mut compiles[at];
            compile.has_dynamo |= is_dynamo;
            match item {
                Item::Graph(id) => compile.graphs.push(id),
                Item::Document(id) => compile.documents.push(id),
                Item::Event(id) => {
                    let event = &dump.event(id).1.event;
                    // The same break is logged in several wordings, and one hit by several caches.
                    let place = event.place.as_ref().map(|frame| (&frame.file, frame.line));
                    let identity = match event.kind {
                        EventKind::GraphBreak if place.is_some() => (place, None),
                        EventKind::CacheHit => (None, None),
                        _ => (None, event.reason.as_deref()),
                    };
                    if seen_events.insert((at, event.kind, identity)) {
                        compile.events.push(id);
                    }
                }
            }
        }
    }
    compiles
}

fn items_in_order(dump: &Dump, file: usize) -> Vec<(u64, &Origin, Item)> {
    let catalog = &dump.files()[file].catalog;
    let (graph, event, document) = dump.first_ids(file);
    // Graphs stay in the order of their numbers, though a title may stand far above its graph.
    let mut offset = 0;
    let graphs = catalog.graphs.iter().zip(graph..).map(|(entry, id)| {
        offset = entry.place.offset.max(offset);
        (offset, &entry.info.origin, Item::Graph(id))
    });
    let events = catalog
        .events
        .iter()
        .zip(event..)
        .map(|(entry, id)| (entry.place.offset, &entry.event.origin, Item::Event(id)));
    let documents = catalog
        .documents
        .iter()
        .zip(document..)
        .map(|(entry, id)| (entry.place.offset, &entry.origin, Item::Document(id)));
    let mut items: Vec<_> = graphs.chain(events).chain(documents).collect();
    items.sort_by_key(|(offset, ..)| *offset);
    items
}
