//! A row for each compile, and then the totals.

use rustc_hash::FxHashSet;

use super::{cause, function_name, time};
use crate::answer::compiles::{self, Cause, CompileSummary, Culprit};
use crate::model::{CacheState, EventKind, Frame};
use crate::present::node::INFERRED_LEGEND;
use crate::present::places::Places;
use crate::present::table::Table;
use crate::store::{Compile, Dump};
use crate::style::{Role, Styled};
use crate::text::{counted, grouped};

struct Column {
    heading: &'static str,
    is_figure: bool,
    cell: fn(&Dump, &Compile, &CompileSummary) -> Option<Styled>,
}

/// A column that no compile fills is left out.
const COLUMNS: [Column; 10] = [
    Column {
        heading: "compile",
        is_figure: false,
        cell: |_, compile, _| compile.origin.compile_id.as_ref().map(plain),
    },
    Column { heading: "rank", is_figure: true, cell: |_, compile, _| Some(plain(compile.origin.rank?.to_string())) },
    Column {
        heading: "function",
        is_figure: false,
        cell: |_, _, summary| summary.function.as_ref().map(function_name),
    },
    Column {
        heading: "at",
        is_figure: false,
        cell: |_, _, summary| Some(Styled::new(Role::Place, summary.function.as_ref()?.place.short_place())),
    },
    Column { heading: "time", is_figure: true, cell: |_, _, summary| Some(plain(time(summary.report.seconds?))) },
    Column {
        heading: "later",
        is_figure: true,
        cell: |_, _, summary| {
            (!summary.report.later_phases.is_empty()).then(|| plain(time(summary.report.later_seconds())))
        },
    },
    Column {
        heading: "guards",
        is_figure: true,
        cell: |_, _, summary| Some(plain(grouped(summary.report.guards.as_ref()?.len() as u64))),
    },
    Column {
        heading: "cache",
        is_figure: false,
        cell: |dump, compile, summary| Some(plain(cache_state(dump, compile, summary)?.name())),
    },
    Column { heading: "trouble", is_figure: false, cell: trouble },
    Column {
        heading: "why",
        is_figure: false,
        cell: |dump, _, summary| (summary.cause != Cause::Unknown).then(|| cause(dump, summary, Frame::short_place)),
    },
];

fn plain(text: impl AsRef<str>) -> Styled {
    Styled::new(Role::Plain, text)
}

fn count_events(dump: &Dump, compile: &Compile, kind: EventKind) -> usize {
    compile.events.iter().filter(|&&id| dump.event(id).1.event.kind == kind).count()
}

/// A dump from an earlier release has a hit only as an event.
pub(super) fn cache_state(dump: &Dump, compile: &Compile, summary: &CompileSummary) -> Option<CacheState> {
    summary.report.cache().or((count_events(dump, compile, EventKind::CacheHit) > 0).then_some(CacheState::Hit))
}

fn trouble(dump: &Dump, compile: &Compile, _: &CompileSummary) -> Option<Styled> {
    if count_events(dump, compile, EventKind::Error) > 0 {
        return Some(Styled::new(Role::Error, "error"));
    }
    let breaks = count_events(dump, compile, EventKind::GraphBreak);
    (breaks > 0).then(|| Styled::new(Role::Warning, counted(breaks, "break")))
}

/// The headings and a row for each of `summaries`, or nothing if there is no cell to fill.
pub fn rows(dump: &Dump, summaries: &[CompileSummary]) -> Vec<Styled> {
    let cells = |summary: &CompileSummary| {
        COLUMNS.each_ref().map(|column| (column.cell)(dump, dump.compile(summary.index), summary))
    };
    let rows: Vec<_> = summaries.iter().map(cells).collect();
    let filled: Vec<usize> = (0..COLUMNS.len()).filter(|&at| rows.iter().any(|row| row[at].is_some())).collect();
    let mut table = Table::default();
    for column in filled.iter().map(|&at| &COLUMNS[at]) {
        table = if column.is_figure { table.figures([column.heading]) } else { table.text(column.heading) };
    }
    for mut row in rows {
        row[0].get_or_insert_with(|| Styled::new(Role::Dim, "-"));
        table.push(filled.iter().map(|&at| row[at].take().unwrap_or_default()));
    }
    if filled.is_empty() { Vec::new() } else { table.lines() }
}

/// What stands below the rows.
pub fn totals(dump: &Dump, places: &Places<'_>, summaries: &[CompileSummary]) -> Vec<Styled> {
    let mut lines = vec![Styled::new(Role::Title, total(dump, summaries))];
    let culprits = compiles::culprits(dump, summaries);
    if !culprits.is_empty() {
        lines.extend([Styled::default(), Styled::new(Role::Title, "Recompiles by the line that caused them:")]);
        lines.extend(culprit_rows(dump, places, &culprits));
    }
    let skips = cudagraph_skips(dump, places, summaries);
    if !skips.is_empty() {
        lines.extend([Styled::default(), Styled::new(Role::Title, "CUDA graphs were skipped:")]);
        lines.extend(skips);
    }
    if summaries.iter().flat_map(|summary| &summary.function).any(|function| function.certainty.is_inferred()) {
        lines.extend([Styled::default(), Styled::new(Role::Dim, INFERRED_LEGEND)]);
    }
    lines
}

/// `6 compiles took 4.2 s, of which 3 recompiles took 1.1 s`
fn total(dump: &Dump, summaries: &[CompileSummary]) -> String {
    let took = |seconds: Option<f64>| seconds.map(|seconds| format!(" took {}", time(seconds))).unwrap_or_default();
    let ranks: FxHashSet<_> = summaries.iter().map(|summary| dump.compile(summary.index).origin.rank).collect();
    let on_ranks = if ranks.len() > 1 { format!(" on {} ranks together", ranks.len()) } else { String::new() };
    let all = format!("{}{on_ranks}{}", counted(summaries.len(), "compile"), took(compiles::seconds(summaries)));
    let recompiles = || summaries.iter().filter(|summary| matches!(summary.cause, Cause::Recompile(_)));
    match recompiles().count() {
        0 => all,
        count => format!("{all}, of which {}{}", counted(count, "recompile"), took(compiles::seconds(recompiles()))),
    }
}

fn culprit_rows(dump: &Dump, places: &Places<'_>, culprits: &[Culprit<'_>]) -> Vec<Styled> {
    let has_times = culprits.iter().any(|culprit| culprit.seconds.is_some());
    let headings = ["count"].into_iter().chain(has_times.then_some("time"));
    let mut table = Table::default().figures(headings).text("line").text("first failed guard");
    for culprit in culprits {
        let first = culprit.first.map(|id| dump.event(id));
        let place = match first.zip(culprit.place) {
            Some(((file, _), frame)) => Styled::new(Role::Place, places.display(file, frame)),
            None => Styled::new(Role::Dim, "not known"),
        };
        let seconds = has_times.then(|| plain(culprit.seconds.map(time).unwrap_or_default()));
        let guard = first.and_then(|(_, entry)| entry.event.reason.as_deref()).map(plain).unwrap_or_default();
        table.push([plain(grouped(culprit.count as u64))].into_iter().chain(seconds).chain([place, guard]));
    }
    table.lines()
}

fn cudagraph_skips(dump: &Dump, places: &Places<'_>, summaries: &[CompileSummary]) -> Vec<Styled> {
    let mut lines = Vec::new();
    for summary in summaries {
        let compile = dump.compile(summary.index);
        for skip in &summary.report.cudagraph_skips {
            let mut line = plain(format!("{}  {}", compile.origin, skip.reason).trim_start());
            if let Some(frame) = &skip.place {
                line =
                    line.with(Role::Dim, " at ").with(Role::Place, places.display(&dump.files()[compile.file], frame));
            }
            lines.push(plain("  ").and(&line));
        }
    }
    lines
}
