//! What stands beside a source line: its number, its figures, and its result.

use std::collections::BTreeMap;

use super::figure;
use super::table::flush_right;
use crate::analysis::line_result::line_result;
use crate::analysis::lines::FileLines;
use crate::measure::{Figure, LineFigures, Measure, Measured, Unit};
use crate::model::{Graph, NodeId};
use crate::source::{Resolved, SourceFile};
use crate::style::{Role, Styled};

/// The margins of one text. Making them takes a pass over the measures' samples, so keep them while it is shown.
pub struct Margins {
    /// From a line of the text to the recorded line that it is.
    recorded: BTreeMap<u32, u32>,
    columns: Vec<MarginColumn>,
    digits: usize,
}

struct MarginColumn {
    /// By line of the text.
    cells: BTreeMap<u32, Styled>,
    width: usize,
    measure: &'static Measure,
}

impl Margins {
    /// `lines` are those that the measured graph has in the `resolved` file. Without a `file`, the text is the lines
    /// that the dump quotes.
    pub fn new(lines: &FileLines, resolved: &Resolved, file: Option<&SourceFile>, measured: &[Measured]) -> Self {
        let recorded: BTreeMap<u32, u32> = match file {
            Some(file) => resolved.recorded_lines(file, lines),
            None => lines.keys().map(|&line| (line, line)).collect(),
        };
        let column = |measured: &Measured| {
            let figures = on_lines_of_text(measured.by_line(&resolved.recorded, lines), &recorded, file);
            MarginColumn::new(measured.measure, &figures)
        };
        let columns = measured.iter().filter_map(column).collect();
        let last = file.map_or_else(|| lines.keys().next_back().copied().unwrap_or(0), SourceFile::line_count);
        Self { recorded, columns, digits: last.checked_ilog10().map_or(0, |log| log as usize + 1) }
    }

    /// The nodes that a line of the text made. `lines` are those that the margins were made from.
    pub fn nodes<'a>(&self, lines: &'a FileLines, line: u32) -> &'a [NodeId] {
        self.recorded.get(&line).and_then(|recorded| lines.get(recorded)).map_or(&[], |made| &made.nodes)
    }

    /// The line's number, its mark and its figures.
    pub fn left(&self, line: u32, marked: bool) -> Styled {
        self.left_within(line, marked, usize::MAX, &[])
    }

    /// Like [`Self::left`]. If the figures need more than `room`, ranges of values go, unless they were `asked_for`.
    pub fn left_within(&self, line: u32, marked: bool, room: usize, asked_for: &[&Measure]) -> Styled {
        let is_tight = self.columns.iter().map(|column| column.width + 1).sum::<usize>() > room;
        let stays = |column: &&MarginColumn| {
            !is_tight || column.measure.unit != Unit::Value || asked_for.contains(&column.measure)
        };
        let mut margin = Styled::new(if marked { Role::Mark } else { Role::Dim }, format!("{line:>0$}", self.digits));
        margin.push(Role::Mark, if marked { " ▶" } else { "  " });
        for (at, column) in self.columns.iter().filter(stays).enumerate() {
            margin.push(Role::Plain, if at == 0 { "" } else { " " });
            margin.append(&flush_right(column.cells.get(&line).unwrap_or(&Styled::default()), column.width));
        }
        margin.with(Role::Plain, " ")
    }

    /// The dtype and shape of the line's result, in the call that is nearest to node `near`.
    pub fn result(&self, graph: &Graph, lines: &FileLines, line: u32, near: NodeId) -> Option<String> {
        graph.nodes()[line_result(graph, self.nodes(lines, line), near)?].value.as_ref().map(ToString::to_string)
    }
}

fn on_lines_of_text(
    figures: LineFigures,
    recorded: &BTreeMap<u32, u32>,
    file: Option<&SourceFile>,
) -> BTreeMap<u32, Figure> {
    let made = recorded.iter().filter_map(|(&line, recorded)| Some((line, figures.made.get(recorded)?.clone())));
    let stated = figures.stated.into_iter().filter_map(|(frame, figure)| {
        let is_unchanged = Some(file?.line(frame.line)?.trim()) == frame.code.as_deref();
        is_unchanged.then_some((frame.line, figure))
    });
    made.chain(stated).collect()
}

impl MarginColumn {
    /// Nothing if no line has a figure.
    fn new(measure: &'static Measure, figures: &BTreeMap<u32, Figure>) -> Option<Self> {
        let number = |figure: &Figure| figure.reach(measure.rollup).and_then(|amount| amount.number()).unwrap_or(0.0);
        let largest = figures.values().map(number).fold(0.0, f64::max);
        let cell = |figure: &Figure| {
            Styled::new(heat(measure.unit, number(figure) / largest), figure::labelled(measure, figure))
        };
        let cells: BTreeMap<u32, Styled> = figures.iter().map(|(&line, figure)| (line, cell(figure))).collect();
        let widest = cells.values().map(Styled::width).max().filter(|&width| width > 0)?;
        Some(Self { cells, measure, width: widest.max(measure.least_width) })
    }
}

/// A cost is coloured by its `share` of the file's largest.
fn heat(unit: Unit, share: f64) -> Role {
    match unit {
        Unit::Count | Unit::Value => Role::Tensor,
        _ if share > 2.0 / 3.0 => Role::Error,
        _ if share > 1.0 / 3.0 => Role::Warning,
        _ => Role::Number,
    }
}
