//! An event's or a document's text whose end the scan has not seen yet.

use std::sync::Arc;

use memchr::memmem;

use super::block::Claim;
use super::headers::{self, Headers};
use super::{Slots, next_slot};
use crate::index::catalog::{self, Text};
use crate::index::span::{Position, Span, without_separator};
use crate::index::{Catalog, DocumentEntry, EventEntry, Place};
use crate::model::{Event, EventKind, Origin};
use crate::parse::event::LIMIT_WARNING;
use crate::parse::prefix::Prefix;
use crate::parse::{event, origin};
use crate::text::lossy;

const BREAK: &str = "Graph break";
const RECOMPILE: &str = "Recompiling function ";
/// Part of [`LIMIT_WARNING`]. An anchor that starts with `torch` would stop the search on nearly every line.
const LIMIT: &str = "hit config.";
const CACHE_HIT: &str = "cache hit for key";
const TRACEBACK: &str = "Traceback (most recent call last):";
const CODE: [&str; 3] = ["Output code:", "# AOT ID: [", "from ctypes import c_void_p, c_long"];
pub const ANCHORS: &[&str] = &[BREAK, RECOMPILE, LIMIT, CACHE_HIT, TRACEBACK, CODE[0], CODE[1], CODE[2]];

/// After one of these, the next traceback is part of the same error.
const CHAINS: [&str; 4] =
    ["During handling of", "The above exception", "Call using an FX-traced", "Original traceback"];
/// How much of an event's text is kept for finding its reason and place.
const MOST_EVENT_BYTES: usize = 1 << 20;
/// How many unindented lines may follow an event that no prefix delimits.
const MOST_LOOSE_LINES: u32 = 24;

#[derive(Clone, PartialEq)]
pub enum Subject {
    Event(EventKind),
    Document(Arc<str>),
}

/// What tells the block's lines from those after it.
#[derive(Clone, Copy, PartialEq)]
enum Bounds {
    /// torch's log prefix, which is the same on each line of one message.
    Logged,
    /// The next TORCH_TRACE record.
    Payload,
    /// Nothing but the next thing that opens.
    Loose,
}

#[derive(Clone)]
pub struct MessageBlock {
    pub span: Span,
    pub ended: bool,
    subject: Subject,
    bounds: Bounds,
    origin: Origin,
    place: Place,
    slot: Option<usize>,
    /// An event's text so far.
    text: String,
    lines: u64,
    loose_lines: u32,
    chained: bool,
    last_dynamo: Origin,
}

fn find(line: &[u8], mark: &str) -> Option<usize> {
    memmem::find(line, mark.as_bytes())
}

impl MessageBlock {
    fn new(subject: Subject, bounds: Bounds, origin: Origin, span: Span, at: Position) -> Self {
        Self {
            span,
            subject,
            bounds,
            origin,
            place: headers::place(at),
            ended: false,
            slot: None,
            text: String::new(),
            lines: 0,
            loose_lines: 0,
            chained: false,
            last_dynamo: Origin::default(),
        }
    }

    /// The block that `line` of an ordinary log opens.
    pub fn starting(line: &[u8], at: Position) -> Option<Self> {
        let (start, anchor) = ANCHORS.iter().find_map(|anchor| Some((find(line, anchor)?, *anchor)))?;
        let torch = origin::torch_prefix(&line[..start]);
        let prefix_end = torch.as_ref().map_or(start, |torch| torch.end);
        let (prefix, text) = (&line[..prefix_end], line[prefix_end..].trim_ascii());
        let opens = text.starts_with(anchor.as_bytes());
        let subject = match anchor {
            BREAK if opens && (find(prefix, "graph_breaks").is_some() || find(text, " in user code at ").is_some()) => {
                Subject::Event(EventKind::GraphBreak)
            }
            RECOMPILE if find(text, " in ").is_some() => Subject::Event(EventKind::Recompile),
            LIMIT if text.starts_with(LIMIT_WARNING.as_bytes()) => Subject::Event(EventKind::Error),
            CACHE_HIT if torch.is_some() => Subject::Event(EventKind::CacheHit),
            TRACEBACK if text.ends_with(anchor.as_bytes()) && !origin::is_chatter(prefix) => {
                Subject::Event(EventKind::Error)
            }
            _ if CODE.contains(&anchor) && opens && (torch.is_some() || anchor != CODE[0]) => {
                Subject::Document("output_code".into())
            }
            _ => return None,
        };
        // Escaped text, as in a cache key, quotes all of these.
        if find(line, "\\n").is_some() && torch.is_none() {
            return None;
        }
        let lead = if anchor == CODE[0] {
            start + anchor.len()
        } else {
            line.len() - line[prefix_end..].trim_ascii_start().len()
        };
        let bounds = if torch.is_some() { Bounds::Logged } else { Bounds::Loose };
        let mut block =
            Self::new(subject, bounds, origin::of(prefix, false), Span::new(Prefix::new(prefix), at, lead), at);
        if anchor != CODE[0] {
            block.text = format!("{}\n", lossy(text));
        }
        Some(block)
    }

    /// The payload of the TORCH_TRACE record `name`, whose `line` has torch's prefix from `torch` on.
    pub fn payload(subject: Subject, name: &str, origin: Origin, line: &[u8], torch: usize, at: Position) -> Self {
        let mut block =
            Self::new(subject, Bounds::Payload, origin, Span::new(Prefix::new(&line[..torch]), at, line.len()), at);
        if block.subject == Subject::Event(EventKind::CacheHit) {
            block.text = name.to_owned();
        }
        block
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn is_logged(&self) -> bool {
        self.bounds == Bounds::Logged
    }

    pub fn patience(&self) -> u64 {
        if matches!(self.subject, Subject::Document(_)) { 20_000 } else { 500 }
    }

    pub fn begin(&mut self, _line: &[u8], at: Position, headers: &mut Headers, slots: &mut Slots) {
        self.span.keep(at);
        self.last_dynamo = headers.last_dynamo.clone();
        self.ended = self.subject == Subject::Event(EventKind::CacheHit);
        match self.subject {
            Subject::Document(_) => self.slot = Some(next_slot(&mut slots.documents)),
            // A traceback is an event only once it turns out to pass through torch.
            Subject::Event(EventKind::Error) if self.bounds == Bounds::Loose => {}
            Subject::Event(_) => self.slot = Some(next_slot(&mut slots.events)),
        }
    }

    pub fn offer(&mut self, content: &[u8], line: &[u8], at: Position, slots: &mut Slots) -> Claim {
        let text = content.trim_ascii();
        let starts = |mark: &str| text.starts_with(mark.as_bytes());
        let is_error = self.subject == Subject::Event(EventKind::Error);
        let is_log_line =
            || !content.starts_with(b"\t") && origin::torch_prefix(&line[..line.len().min(1024)]).is_some();
        self.ended |= match self.bounds {
            Bounds::Payload => is_log_line(),
            _ if is_error && starts(TRACEBACK) => !self.chained,
            Bounds::Logged => [BREAK, RECOMPILE, LIMIT_WARNING, "('Recompiling", "Output code"].into_iter().any(starts),
            Bounds::Loose => is_log_line(),
        };
        if self.ended {
            return Claim::Over;
        }
        let is_code = matches!(self.subject, Subject::Document(_));
        if self.bounds == Bounds::Loose && !starts(if is_code { CODE[2] } else { TRACEBACK }) {
            return Claim::Maybe;
        }
        self.take(content, at, slots);
        Claim::Taken
    }

    pub fn take(&mut self, content: &[u8], at: Position, slots: &mut Slots) {
        self.span.keep(at);
        self.lines += 1;
        if matches!(self.subject, Subject::Document(_)) {
            self.ended |= self.bounds == Bounds::Loose && content.trim_ascii().starts_with(b"compiled_module_main(");
            return;
        }
        let text = lossy(without_separator(content, self.bounds == Bounds::Payload || !self.span.prefix.is_empty()));
        if self.text.len() < MOST_EVENT_BYTES {
            self.text.extend([&*text, "\n"]);
        }
        self.chained =
            CHAINS.iter().any(|chain| text.starts_with(chain)) || (self.chained && !text.starts_with(TRACEBACK));
        self.loose_lines = if text.starts_with("  File ") { 0 } else { self.loose_lines + 1 };
        self.ended |= self.bounds == Bounds::Loose && self.loose_lines > MOST_LOOSE_LINES;
        if self.slot.is_none() && (text.contains("torch") || text.contains("<eval_with_key>")) {
            self.slot = Some(next_slot(&mut slots.events));
        }
    }

    pub fn prefix_for(&self, line: &[u8]) -> Option<Prefix> {
        let prefix = &self.span.prefix;
        if self.ended || prefix.is_empty() || prefix.strip(line).is_some() {
            return None;
        }
        let is_payload = |prefix: &Prefix| prefix.strip(line).is_some_and(|content| content.starts_with(b"\t"));
        let shortened = || {
            Some(prefix.shortened_for(line))
                .filter(|short| self.bounds == Bounds::Payload && self.lines == 0 && is_payload(short))
        };
        prefix.widened_for(line, self.lines > 0).or_else(shortened)
    }

    /// The slot of the error that torch logged under its compile, if this is Python's traceback for the same one.
    fn same_error_before(&self, slot: usize, catalog: &Catalog) -> Option<usize> {
        let is_uncaught = self.subject == Subject::Event(EventKind::Error) && self.bounds == Bounds::Loose;
        let before = slot.checked_sub(1).filter(|_| is_uncaught)?;
        let EventEntry { event, place, .. } = &**catalog.events.get(before)?;
        let message = event.reason.as_deref()?.split_once(": ")?.1.trim_end_matches('…');
        let is_logged = event.kind == EventKind::Error && event.origin.compile_id.is_some() && event.place.is_none();
        let is_same = is_logged && event.origin.rank == self.origin.rank && self.text.contains(message);
        (is_same || *place == self.place).then_some(before)
    }

    pub fn publish(&self, catalog: &mut Catalog) {
        let Some(slot) = self.slot else { return };
        let text = Text::Lines { span: self.span.clone(), indented: self.bounds == Bounds::Payload };
        let mut origin = self.origin.clone();
        if self.span.prefix.first_word_varies() && self.bounds != Bounds::Payload {
            origin.rank = origin::of(self.span.prefix.text(), true).rank;
        }
        match &self.subject {
            Subject::Document(name) => {
                let entry = DocumentEntry { name: name.clone(), origin, place: self.place, graph: None, text };
                catalog::set(&mut catalog.documents, slot, entry);
            }
            &Subject::Event(kind) => {
                let (reason, place) = event::describe(kind, &self.text);
                // Dynamo calls its backend right after it prints the graph.
                let backend_failed = reason.as_ref().is_some_and(|reason| reason.starts_with("BackendCompilerFailed"));
                if backend_failed && origin.compile_id.is_none() && origin.rank == self.last_dynamo.rank {
                    origin = self.last_dynamo.clone();
                }
                let detail = (kind != EventKind::CacheHit).then_some(text);
                let event = Event { kind, origin, reason, place, node: None };
                let mut entry = EventEntry { event, beside: None, place: self.place, detail };
                if let Some(logged) = self.same_error_before(slot, catalog) {
                    // Equal events of one compile are listed once.
                    entry.event.origin = catalog.events[logged].event.origin.clone();
                    catalog::set(&mut catalog.events, logged, entry.clone());
                }
                catalog::set(&mut catalog.events, slot, entry);
            }
        }
    }
}
