//! Source lines, with what each made in the graph beside it.

use std::collections::BTreeMap;

use crate::analysis::line_result::line_result;
use crate::analysis::lines::FileLines;
use crate::model::{Frame, Graph};
use crate::parse::profile::ProfiledLine;
use crate::source::highlight::Inks;
use crate::source::{Resolved, SourceFile, Status};
use crate::style::{Role, Styled};
use crate::text::file_name;

pub const HOW_TO_POINT: &str = "--source-root DIR says where to look";

/// `place in forward: code`
pub fn frame_line(frame: &Frame, place: &str) -> Styled {
    let mut line = Styled::new(Role::Place, place);
    if let Some(function) = &frame.function {
        line.push(Role::Dim, format!(" in {function}"));
    }
    if let Some(code) = &frame.code {
        line.push(Role::Plain, format!("  {code}"));
    }
    line
}

/// What the reader must know about how a recorded line relates to the text that is shown.
pub fn drift_note(resolved: &Resolved, line: u32) -> Option<Styled> {
    let found = resolved.find(line);
    let shows_embedded = found.line.is_none() && resolved.text_with(line).is_some();
    let name = file_name(&resolved.recorded);
    let (role, note) = match found.status {
        Status::Exact => return None,
        Status::Unchecked => (Role::Dim, "unchecked: the dump quotes no code".to_owned()),
        Status::Moved => (Role::Warning, format!("moved: line {line} is now line {}", found.line.unwrap_or(line))),
        Status::Changed if shows_embedded => (Role::Warning, format!("changed: this is {name} as the dump has it")),
        Status::Changed => (Role::Warning, format!("changed: line {line} is not in {name} any more")),
        Status::Missing if shows_embedded => (Role::Dim, "as embedded in the dump".to_owned()),
        Status::Missing if resolved.recorded.starts_with('<') => {
            (Role::Dim, "generated code: it has no file".to_owned())
        }
        Status::Missing => (Role::Warning, format!("{name} is not here; {HOW_TO_POINT}")),
    };
    Some(Styled::new(role, note))
}

pub fn code(text: &str, inks: Option<&Inks>) -> Styled {
    let (mut line, mut done) = (Styled::default(), 0);
    for (ink, range) in inks.into_iter().flatten() {
        let Some((plain, inked)) = text.get(done..range.start).zip(text.get(range.clone())) else { break };
        line = line.with(Role::Plain, plain).with((*ink).into(), inked);
        done = range.end;
    }
    line.with(Role::Plain, &text[done..])
}

/// The margins of one text: what each of its lines made, and cost.
pub struct Margins<'a> {
    graph: Option<&'a Graph>,
    lines: &'a FileLines,
    /// From a line of the text to the recorded line that it is.
    recorded: BTreeMap<u32, u32>,
    profile: BTreeMap<u32, &'a ProfiledLine>,
    digits: usize,
    count_digits: usize,
}

impl<'a> Margins<'a> {
    /// Without a `file`, the text is the lines that the dump quotes.
    pub fn new(
        graph: Option<&'a Graph>,
        lines: &'a FileLines,
        resolved: &Resolved,
        file: Option<&SourceFile>,
        profile: &'a [ProfiledLine],
    ) -> Self {
        let recorded = file.map_or_else(
            || lines.keys().map(|&line| (line, line)).collect(),
            |file| resolved.recorded_lines(file, lines),
        );
        // A profile names no file, so it applies only where its text is that of the line.
        let is_here =
            |row: &&ProfiledLine| file.and_then(|file| file.line(row.line)).is_some_and(|text| text.trim() == row.code);
        let digits = |number: usize| number.checked_ilog10().map_or(0, |log| log as usize + 1);
        let last = file.map_or_else(|| lines.keys().next_back().copied().unwrap_or(0), SourceFile::line_count);
        Self {
            graph,
            lines,
            recorded,
            profile: profile.iter().filter(is_here).map(|row| (row.line, row)).collect(),
            digits: digits(last as usize),
            count_digits: digits(lines.values().map(|made| made.nodes.len()).max().unwrap_or(0)),
        }
    }

    pub fn has_profile(&self) -> bool {
        !self.profile.is_empty()
    }

    pub fn nodes(&self, line: u32) -> &'a [usize] {
        self.recorded.get(&line).and_then(|recorded| self.lines.get(recorded)).map_or(&[], |made| &made.nodes)
    }

    /// The line's number, its mark, how many nodes it made, and its profile.
    pub fn left(&self, line: u32, marked: bool) -> Styled {
        let mut margin = Styled::new(if marked { Role::Mark } else { Role::Dim }, format!("{line:>0$}", self.digits));
        margin.push(Role::Mark, if marked { " ▶" } else { "  " });
        if self.count_digits > 0 {
            let count = Some(self.nodes(line).len()).filter(|&count| count > 0).map(|count| format!("{count}×"));
            margin.push(Role::Tensor, format!("{:>1$}", count.unwrap_or_default(), self.count_digits + 1));
        }
        if self.has_profile() {
            let cost =
                self.profile.get(&line).map(|row| format!("{:>5} hits {:>9}", row.hits, duration(row.nanoseconds)));
            margin.push(Role::Number, format!(" {:>20}", cost.unwrap_or_default()));
        }
        margin.with(Role::Plain, " ")
    }

    /// The dtype and shape of the line's result, in the call that is nearest to node `near`.
    pub fn result(&self, line: u32, near: usize) -> Option<String> {
        let graph = self.graph?;
        graph.nodes()[line_result(graph, self.nodes(line), near)?].value.as_ref().map(ToString::to_string)
    }
}

fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        time if time < 1e3 => format!("{nanoseconds} ns"),
        time if time < 1e6 => format!("{:.1} µs", time / 1e3),
        time if time < 1e9 => format!("{:.1} ms", time / 1e6),
        time => format!("{:.1} s", time / 1e9),
    }
}
