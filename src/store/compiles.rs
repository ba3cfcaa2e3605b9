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

/// The compiles, and for each graph the position of its own.
pub fn group(dump: &Dump) -> (Vec<Compile>, Vec<u32>) {
    let mut compile_of_graph: Vec<u32> = Vec::with_capacity(dump.graph_count());
    let mut compiles: Vec<Compile> = Vec::new();
    let mut latest: FxHashMap<(&str, &Origin), usize> = FxHashMap::default();
    let mut newest = FxHashMap::default();
    let mut seen_events = FxHashSet::default();
    for (index, file) in dump.files().iter().enumerate() {
        for (_, origin, item) in items_in_order(dump, index) {
            let key = (&*file.group, origin);
            let is_dynamo =
                matches!(item, Item::Graph(id) if dump.info(id).kind == Kind::Dynamo && dump.parent(id).is_none());
            let process = (&*file.group, origin.rank, origin.pid);
            // Breaks and recompiles are logged while their compile is the process's newest.
            let is_logged_cause = matches!(item, Item::Event(id) if dump.event(id).1.event.kind <= EventKind::GraphBreak && dump.event(id).1.place.line.is_some());
            let goes_on = |&at: &usize| {
                // A second run in one file uses the same ids again. Dynamo's graph twice in a row is one compile.
                let follows_dynamo = || {
                    at + 1 == compiles.len()
                        && compiles[at].graphs.last().is_some_and(|&id| dump.info(id).kind == Kind::Dynamo)
                };
                let starts_anew =
                    (is_dynamo && !follows_dynamo()) || (is_logged_cause && newest.get(&process) != Some(&at));
                let is_rerun = starts_anew && compiles[at].has_dynamo;
                let was_interrupted =
                    origin.compile_id.is_none() && compiles[compiles.len() - 1].origin.compile_id.is_some();
                !is_rerun && !was_interrupted
            };
            let stated = match item {
                Item::Graph(_) => None,
                Item::Event(id) => dump.event(id).1.beside,
                Item::Document(id) => dump.document(id).1.graph,
            };
            let stated = stated.and_then(|position| {
                compile_of_graph.get(dump.first_ids(index).0.checked_add(position)?).map(|&at| at as usize)
            });
            let at = stated.or_else(|| latest.get(&key).copied().filter(goes_on)).unwrap_or(compiles.len());
            if at == compiles.len() {
                latest.insert(key, at);
                newest.insert(process, at);
                compiles.push(Compile { origin: origin.clone(), file: index, ..Compile::default() });
            }
            let compile = &mut compiles[at];
            compile.has_dynamo |= is_dynamo;
            match item {
                Item::Graph(id) => {
                    compile.graphs.push(id);
                    compile_of_graph.push(at as u32);
                }
                Item::Document(id) => compile.documents.push(id),
                Item::Event(id) => {
                    let event = &dump.event(id).1.event;
                    // The same break is logged in several wordings, and one hit by several caches.
                    let place = event.place.as_ref().map(|frame| (&frame.file, frame.line));
                    let identity = match event.kind {
                        EventKind::GraphBreak if place.is_some() => (place, None),
                        EventKind::CacheHit => (None, None),
                        EventKind::Error => (place, event.reason.as_deref()),
                        _ => (None, event.reason.as_deref()),
                    };
                    // torch 2.1 names no compile for a recompile, and logs each just once.
                    let is_own = event.kind == EventKind::Recompile && origin.compile_id.is_none();
                    if is_own || seen_events.insert((at, event.kind, identity)) {
                        compile.events.push(id);
                    }
                }
            }
        }
    }
    (compiles, compile_of_graph)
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
