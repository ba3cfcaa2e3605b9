//! Fills in a compile's events from the summary that ends it in a TORCH_TRACE log.

use std::sync::Arc;

use super::{Slots, headers, next_slot};
use crate::index::span::Position;
use crate::index::{Catalog, EventEntry, catalog};
use crate::model::{Event, EventKind, Origin};
use crate::parse::trace_record::Metrics;

/// A compile's events stand right before its summary.
const RECENT_EVENTS: usize = 64;

pub fn apply(metrics: &Metrics, origin: &Origin, at: Position, slots: &mut Slots, catalog: &mut Catalog) {
    let mut reported = Vec::new();
    let recent = catalog.events.iter_mut().take(slots.events).rev().take(RECENT_EVENTS);
    for entry in recent.filter(|entry| entry.event.origin == *origin) {
        let event = &mut Arc::make_mut(entry).event;
        reported.push(event.kind);
        event.place = match event.kind {
            EventKind::Error => metrics.failed_at().or(event.place.take()),
            EventKind::GraphBreak => event.place.take(),
            EventKind::Recompile | EventKind::CacheHit => event.place.take().or(metrics.function()),
        };
    }
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    // Dynamo also restarts to specialise a value, which is no break.
    let restarts = metrics
        .restart_reasons
        .iter()
        .flatten()
        .filter(|reason| !reason.contains("Restart") && !reason.contains("ensorify"));
    let breaks =
        restarts.map(|reason| (EventKind::GraphBreak, reason.lines().next().unwrap_or_default().to_owned(), None));
    let failure = metrics.fail_type.iter().map(|class| {
        (
            EventKind::Error,
            format!("{class}: {}", one_line(metrics.fail_reason.as_deref().unwrap_or_default())),
            metrics.failed_at(),
        )
    });
    for (kind, reason, place) in breaks.chain(failure).filter(|(kind, ..)| !reported.contains(kind)) {
        let event = Event { kind, origin: origin.clone(), reason: Some(reason.into()), place, node: None };
        catalog::set(
            &mut catalog.events,
            next_slot(&mut slots.events),
            EventEntry { event, place: headers::place(at), detail: None },
        );
    }
}
