//! The scan of a log. It jumps from anchor to anchor, and walks line by line only while a block is open.
//!
//! A block is a graph or a message whose end has not been seen. Several are open when processes interleave;
//! each knows its lines by their prefix.

mod anchors;
mod block;
mod graph;
mod headers;
mod message;
mod metrics;

use std::borrow::Cow;

use self::block::{Block, Claim};
use self::graph::GraphBlock;
use self::headers::Headers;
use self::message::{MessageBlock, Subject};
use super::Catalog;
use super::span::Position;
use crate::input::limits;
use crate::model::Origin;
use crate::parse::trace_record::{self, Content, Metrics};
use crate::parse::{FORMATS, origin};
use crate::text::clean_line;

/// How many entries of each kind have been given a place in the catalog.
#[derive(Clone, Copy, Default)]
struct Slots {
    graphs: usize,
    events: usize,
    documents: usize,
}

fn next_slot(count: &mut usize) -> usize {
    std::mem::replace(count, *count + 1)
}

#[derive(Clone, Default)]
pub struct TextScanner {
    /// Of the next line.
    pub offset: u64,
    pub lines: u64,
    /// The first line at which a block was given up because too many were open.
    pub crowded_at: Option<u64>,
    open: Vec<Block>,
    /// The block that took the last line, and so most likely takes the next.
    latest: usize,
    headers: Headers,
    slots: Slots,
    /// Inside a TORCH_TRACE record of no use.
    skipping_payload: bool,
}

impl TextScanner {
    pub fn at(offset: u64) -> Self {
        Self { offset, ..Self::default() }
    }

    /// Scans whole lines. If they are `dirty`, some may have colour codes or carriage returns.
    pub fn feed(&mut self, lines: &[u8], dirty: bool, catalog: &mut Catalog) {
        let mut at = 0;
        while at < lines.len() {
            if self.open.is_empty() {
                let next = anchors::next_line_of_interest(lines, at, &mut self.skipping_payload);
                self.lines += memchr::memchr_iter(b'\n', &lines[at..next]).count() as u64;
                at = next;
            } else if let Some(Block::Graph(graph)) = self.open.get_mut(self.latest).filter(|_| !dirty) {
                let (len, count) = graph.take_plain_lines(&lines[at..], self.offset + at as u64);
                (at, self.lines) = (at + len, self.lines + count);
            }
            let Some(len) = memchr::memchr(b'\n', &lines[at..]) else { break };
            let raw = &lines[at..at + len];
            let line = if dirty { clean_line(raw) } else { Cow::Borrowed(raw) };
            self.lines += 1;
            let position =
                Position { offset: self.offset + at as u64, len: len as u32 + 1, number: self.lines, terminated: true };
            self.line(&line, position, catalog);
            at += len + 1;
        }
        self.offset += lines.len() as u64;
    }

    /// Brings the catalog up to date with the open blocks, and with a last line that has no newline yet.
    /// That line is scanned on a copy, so the scan can go on when the rest of it comes.
    pub fn publish(&mut self, rest: &[u8], catalog: &mut Catalog) {
        if !rest.is_empty() {
            let mut ahead = self.clone();
            let position =
                Position { offset: self.offset, len: rest.len() as u32, number: self.lines + 1, terminated: false };
            ahead.line(&clean_line(rest), position, catalog);
            return ahead.publish(&[], catalog);
        }
        self.open.iter().for_each(|block| block.publish(catalog));
        self.discard_unconfirmed(catalog);
    }

    /// Drops what only a last line without its newline had added.
    pub fn discard_unconfirmed(&self, catalog: &mut Catalog) {
        catalog.graphs.truncate(self.slots.graphs);
        catalog.events.truncate(self.slots.events);
        catalog.documents.truncate(self.slots.documents);
    }

    #[inline]
    fn line(&mut self, line: &[u8], at: Position, catalog: &mut Catalog) {
        let (mut bystander, mut any_over) = (None, false);
        let count = self.open.len();
        for step in 0..count {
            let index = if self.latest + step < count { self.latest + step } else { (self.latest + step) % count };
            let block = &mut self.open[index];
            let Some(content) = block.span().prefix.strip(line) else { continue };
            match block.offer(content, line, at, &mut self.slots) {
                Claim::Taken => return self.latest = index,
                Claim::Last => return self.close(index, catalog),
                Claim::Maybe => bystander = bystander.or(Some(index)),
                Claim::Over => any_over = true,
            }
        }
        if any_over || !self.offer_with_new_prefix(line, at, catalog) {
            self.unclaimed_line(line, at, bystander, catalog);
        }
    }

    /// Lets the block take the line that needs the least change to its prefix for it.
    fn offer_with_new_prefix(&mut self, line: &[u8], at: Position, catalog: &mut Catalog) -> bool {
        let prefixes = self.open.iter().enumerate().filter_map(|(index, block)| Some((index, block.prefix_for(line)?)));
        let Some((index, prefix)) = prefixes.min_by_key(|(_, prefix)| prefix.looseness()) else { return false };
        let content = prefix.strip_anywhere(line).unwrap_or(line);
        let block = &mut self.open[index];
        block.span_mut().prefix = prefix;
        match block.offer(content, line, at, &mut self.slots) {
            Claim::Last => self.close(index, catalog),
            Claim::Maybe => block.take_stray(line, at, &mut self.slots),
            Claim::Taken => {}
            Claim::Over => return false,
        }
        true
    }

    fn unclaimed_line(&mut self, line: &[u8], at: Position, bystander: Option<usize>, catalog: &mut Catalog) {
        let quoting = bystander.is_some_and(|index| self.open[index].may_quote_graphs());
        let opened = anchors::any_in(line).then(|| self.opening(line, at, quoting)).flatten();
        if let Some(block) = bystander.map(|index| &mut self.open[index]) {
            match &opened {
                Some(Opening::Block(new)) if !new.interrupts(block) => {}
                Some(_) => block.end(),
                None => block.take_stray(line, at, &mut self.slots),
            }
        }
        for index in (0..self.open.len()).rev() {
            let block = &self.open[index];
            if block.has_ended(at, self.open.len())
                || matches!(&opened, Some(Opening::Block(new)) if new.supersedes(block))
            {
                self.close(index, catalog);
            }
        }
        match opened {
            Some(Opening::Block(mut block)) => {
                block.begin(line, at, &mut self.headers, &mut self.slots);
                // Were the oldest to go, the rest of it would push out the next, and so on through them all.
                if self.open.len() == limits::OPEN_BLOCKS {
                    self.crowded_at.get_or_insert(at.number);
                    self.close(limits::OPEN_BLOCKS - 1, catalog);
                }
                self.latest = self.open.len();
                self.open.push(block);
            }
            Some(Opening::Metrics(summary, origin)) => metrics::apply(&summary, &origin, at, &mut self.slots, catalog),
            Some(Opening::Boundary) | None => {}
        }
    }

    /// What `line` starts. Where a block is `quoting`, loose statements do not start a graph.
    fn opening(&mut self, line: &[u8], at: Position, quoting: bool) -> Option<Opening> {
        if let Some(json) = anchors::record_json(line) {
            return Some(self.record(line, json, at));
        }
        if let Some(block) = anchors::may_start_message(line).then(|| MessageBlock::starting(line, at)).flatten() {
            return Some(Opening::Block(Block::Message(block)));
        }
        if let Some(ends_graph) = self.headers.note(line, at) {
            return ends_graph.then_some(Opening::Boundary);
        }
        let mut starts = FORMATS.iter().filter_map(|format| Some((*format, (format.starts)(line)?)));
        let (format, start) = starts.find(|(_, start)| !(start.headless && quoting))?;
        Some(Opening::Block(Block::Graph(GraphBlock::new(format, start, line, at))))
    }

    fn record(&mut self, line: &[u8], json: usize, at: Position) -> Opening {
        self.headers.leave_record();
        self.skipping_payload = !trace_record::name(&line[json..]).is_some_and(trace_record::is_useful);
        if self.skipping_payload {
            return Opening::Boundary;
        }
        let Some((mut record, torch)) = trace_record::parse(&line[json..]).zip(origin::torch_prefix(&line[..json]))
        else {
            return Opening::Boundary;
        };
        let launcher = origin::of(&line[..torch.end], true);
        record.origin.pid = launcher.pid;
        record.origin.rank = record.origin.rank.or(launcher.rank);
        let subject = match record.content {
            Content::Graphs => {
                self.headers.enter_record(record.name, record.origin, at);
                return Opening::Boundary;
            }
            Content::Metrics(summary) => return Opening::Metrics(summary, record.origin),
            Content::Document => Subject::Document(record.name.as_str().into()),
            Content::Event(kind) => Subject::Event(kind),
        };
        Opening::Block(Block::Message(MessageBlock::payload(
            subject,
            &record.name,
            record.origin,
            line,
            torch.start,
            at,
        )))
    }

    fn close(&mut self, index: usize, catalog: &mut Catalog) {
        let block = self.open.remove(index);
        block.publish(catalog);
        if let Block::Graph(graph) = block {
            self.headers.remember(graph.into_family());
        }
        self.latest = 0;
    }
}

enum Opening {
    Block(Block),
    /// The line opens nothing, but a graph cannot go on past it.
    Boundary,
    Metrics(Metrics, Origin),
}
