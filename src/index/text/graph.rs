//! A graph whose end the scan has not seen yet.

use super::block::Claim;
use super::headers::{self, Family, Headers};
use super::{Slots, next_slot};
use crate::index::catalog::GraphBody;
use crate::index::span::{Position, Span};
use crate::index::{Catalog, GraphEntry, Place};
use crate::model::{GraphInfo, Kind, Name, Origin};
use crate::parse::format::{Format, Line, Outline, Start, Verdict};
use crate::parse::origin;
use crate::parse::prefix::Prefix;

/// The classes that torch prints for a whole graph. A subgraph's is its attribute's name.
const ROOT_CLASSES: [&str; 5] = ["GraphModule", "<lambda>", "inner_f", "joint_helper", "Repro"];
/// After this many stray lines in a row, the graph is taken to be cut off.
const MOST_STRAYS: u32 = 1000;

#[derive(Clone)]
pub struct GraphBlock {
    pub span: Span,
    pub ended: bool,
    format: &'static Format,
    start: Start,
    outline: Outline,
    info: GraphInfo,
    place: Place,
    /// Given once it is sure that this is a graph.
    slot: Option<usize>,
    /// The prefix has held on two lines.
    proven: bool,
    has_body: bool,
    strays: u32,
    indent: usize,
    ancestors: Vec<(usize, usize)>,
}

impl GraphBlock {
    pub fn new(format: &'static Format, start: Start, line: &[u8], at: Position) -> Self {
        let lead = &line[..start.at];
        let prefix = Prefix::new(lead);
        let info = GraphInfo { kind: format.kind, origin: origin::of(prefix.text(), false), ..GraphInfo::default() };
        Self {
            indent: lead.len() - prefix.text().len(),
            span: Span::new(prefix, at, start.at),
            outline: Outline::new(&start),
            place: headers::place(at),
            ended: false,
            slot: None,
            proven: false,
            has_body: false,
            strays: 0,
            ancestors: Vec::new(),
            format,
            start,
            info,
        }
    }

    pub fn origin(&self) -> &Origin {
        &self.info.origin
    }

    pub fn is_graph(&self) -> bool {
        self.slot.is_some()
    }

    pub fn is_headless(&self) -> bool {
        self.start.headless
    }

    /// How many lines of other processes may pass before the block is given up.
    pub fn patience(&self) -> u64 {
        if self.is_graph() { 200_000 } else { 128 }
    }

    pub fn begin(&mut self, line: &[u8], at: Position, headers: &mut Headers, slots: &mut Slots) {
        self.info.name = "graph".into();
        if !self.start.headless {
            self.identify(line, at, headers);
        }
        if self.info.kind == Kind::Dynamo {
            headers.last_dynamo = self.info.origin.clone();
        }
        let proven = self.proven;
        if self.offer(&line[self.start.at..], at, slots) != Claim::Taken {
            self.span.keep(at);
        }
        (self.proven, self.has_body, self.outline.indent) = (proven, false, None);
    }

    /// Works out the name, kind and parent from what stands above the graph.
    fn identify(&mut self, line: &[u8], at: Position, headers: &mut Headers) {
        let class = headers.take(true, &self.span.prefix, at);
        let title = headers.take(false, &self.span.prefix, at);
        self.proven =
            [&class, &title].into_iter().flatten().any(|(_, same_prefix)| *same_prefix) && !self.span.prefix.is_empty();
        let (class, title) = (class.map(|(header, _)| header), title.map(|(header, _)| header));
        let is_root_class = class.as_ref().is_some_and(|class| ROOT_CLASSES.contains(&class.name.as_str()));
        let record = headers.record.as_ref().filter(|_| self.info.origin.compile_id.is_none());
        self.outline.evident = is_root_class || record.is_some();
        if let Some(record) = record {
            self.info.origin = record.origin.clone();
        }
        self.place = title.as_ref().or(class.as_ref()).map_or(self.place, |header| header.place);

        let own_name: Option<Name> = self.start.subgraph.clone().or(class.map(|class| class.name));
        let family = (title.is_none() && own_name.is_some()).then(|| headers.family(line, at)).flatten();
        if let Some(family) = family {
            self.ancestors = family.chain.iter().copied().filter(|(indent, _)| *indent < self.indent).collect();
            // Without indentation, a subgraph is known by its name, or by torch's having printed no title.
            let unindented = self.indent <= 1
                && (own_name.as_ref().is_some_and(|name| name.starts_with(char::is_lowercase)) && !is_root_class
                    || self.info.origin.compile_id.is_some());
            if self.ancestors.is_empty() && (unindented || self.start.subgraph.is_some()) {
                self.ancestors.extend(family.chain.first());
            }
        }
        let stage = record
            .map(|record| (&record.name, record.place))
            .or(title.as_ref().map(|title| (&title.name, title.place)));
        match (family.filter(|_| !self.ancestors.is_empty()), stage) {
            (Some(family), _) => {
                self.info.kind = family.kind;
                self.info.name = own_name.as_deref().unwrap_or_default().into();
                self.outline.evident = true;
            }
            (None, Some((name, place))) => {
                (self.info.name, self.place) = (name.as_str().into(), place);
                self.info.kind =
                    Some(Kind::from_title(name)).filter(|_| self.format.kind == Kind::Fx).unwrap_or(self.format.kind);
            }
            (None, None) => self.info.name = own_name.as_deref().unwrap_or("graph").into(),
        }
    }

    #[inline]
    pub fn offer(&mut self, content: &[u8], at: Position, slots: &mut Slots) -> Claim {
        let (verdict, _) = self.outline.follow(self.format, Line::new(content), at.terminated);
        match verdict {
            Verdict::Stray => return Claim::Maybe,
            Verdict::Filler => self.span.add(at),
            Verdict::Body | Verdict::Last => {
                self.span.keep(at);
                (self.proven, self.has_body, self.strays) = (true, true, 0);
            }
        }
        if self.slot.is_none() && self.outline.is_graph() {
            self.slot = Some(next_slot(&mut slots.graphs));
        }
        if verdict != Verdict::Last {
            return Claim::Taken;
        }
        self.info.complete = !self.start.headless;
        Claim::Last
    }

    /// Takes the lines at `offset` for as long as each has the prefix to the letter and is plainly the graph's,
    /// which is nearly all of a log. Gives how many bytes and lines that were.
    pub fn take_plain_lines(&mut self, lines: &[u8], offset: u64) -> (usize, u64) {
        if !self.is_graph() || !self.span.reaches(offset) {
            return (0, 0);
        }
        let (mut taken, mut kept) = ((0, 0), (0, 0));
        while let Some(rest) = self.span.prefix.strip_same(&lines[taken.0..])
            && let Some(len) = memchr::memchr(b'\n', rest)
        {
            let before = self.outline;
            let verdict = (self.format.follows)(&mut self.outline, Line::new(&rest[..len]));
            if matches!(verdict, Verdict::Stray | Verdict::Last) {
                self.outline = before;
                break;
            }
            taken = (lines.len() - rest.len() + len + 1, taken.1 + 1);
            kept = if verdict == Verdict::Body { taken } else { kept };
        }
        let last_line = self.span.last_line();
        let stretch = |from: usize, (to, count): (usize, u64)| Position {
            offset: offset + from as u64,
            len: (to - from) as u32,
            number: last_line + count,
            terminated: true,
        };
        if kept.0 > 0 {
            self.span.keep(stretch(0, kept));
            (self.proven, self.has_body, self.strays) = (true, true, 0);
        }
        if taken.0 > kept.0 {
            self.span.add(stretch(kept.0, taken));
        }
        taken
    }

    pub fn take_stray(&mut self, at: Position) {
        // A line that the input's end cut short is shown as text.
        if at.terminated {
            self.span.add(at)
        } else {
            self.span.keep(at)
        }
        self.strays += 1;
        self.ended |= !self.is_graph() || self.strays > MOST_STRAYS;
    }

    pub fn prefix_for(&self, line: &[u8]) -> Option<Prefix> {
        let prefix = &self.span.prefix;
        let fits = |prefix: &Prefix| {
            let verdict = prefix
                .strip_anywhere(line)
                .map(|content| (self.format.follows)(&mut { self.outline }, Line::new(content)));
            matches!(verdict, Some(Verdict::Body | Verdict::Last))
        };
        if prefix.is_empty() {
            return None;
        }
        let widened = || prefix.widened_for(line, self.proven).filter(fits);
        let shortened =
            || Some(prefix.shortened_for(line)).filter(|short| !self.has_body && !self.proven && fits(short));
        Some(prefix).filter(|prefix| fits(prefix)).cloned().or_else(widened).or_else(shortened)
    }

    pub fn publish(&self, catalog: &mut Catalog) {
        let Some(slot) = self.slot else { return };
        let mut info = self.info.clone();
        info.parent_back = self.ancestors.last().map(|(_, parent)| slot - parent);
        if self.span.prefix.first_word_varies() && info.origin.rank.is_some() {
            info.origin.rank = origin::of(self.span.prefix.text(), true).rank;
        }
        let body = GraphBody::Text { format: self.format, headless: self.start.headless, span: self.span.clone() };
        let nodes = (!self.outline.uncounted && self.info.complete).then_some(self.outline.nodes);
        catalog.set_graph(slot, GraphEntry { info, nodes, place: self.place, body });
    }

    pub fn into_family(mut self) -> Option<Family> {
        self.ancestors.push((self.indent, self.slot?));
        Some(Family {
            last_line: self.span.last_line(),
            prefix: self.span.prefix,
            chain: self.ancestors,
            kind: self.info.kind,
        })
    }
}
