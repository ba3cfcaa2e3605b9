//! The log pane: the input's other lines, or the output of the program under `run`.

use super::subject::Landing;
use super::{Item, State, Subject};
use crate::answer::log::{Log, LogRow};
use crate::compile::Workspace as Store;
use crate::index::Block;
use crate::present::log;
use crate::style::Styled;
use crate::tui::jobs::{Lane, Ticket};
use crate::tui::layout::Pane;

pub struct Line {
    offset: u64,
    pub text: Styled,
    block: Option<Block>,
}

#[derive(Default)]
pub struct LogPane {
    /// Absent until the user opens or closes the pane.
    is_open: Option<bool>,
    /// Which of the inputs' files.
    file: usize,
    /// Where the first row starts; absent while the pane follows the end.
    top: Option<u64>,
    /// The next page selects the row that it was asked to start with, which near the end is not its first.
    aim_at_top: bool,
    /// The selected row on screen.
    pub at: usize,
    pub lines: Vec<Line>,
    /// The height that `lines` were read for; zero when they must be read again.
    height: usize,
    /// A move is under way, which reading the same page again would cancel.
    turning: bool,
}

impl LogPane {
    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }
}

fn read_page(log: &Log, store: &Store, file: usize, top: Option<u64>, height: usize) -> Vec<Line> {
    let last_page = log.moved(log.content.len(), -(height as isize));
    let mut offset = top.map_or(last_page, |top| top.min(last_page));
    let line = || {
        let (row, next) = log.row(offset)?;
        let (text, block) = match row {
            LogRow::Line(text) => (log::line(&text), None),
            LogRow::Folded(block) => (log::folded(store, file, block), Some(block)),
        };
        Some(Line { offset: std::mem::replace(&mut offset, next), text, block })
    };
    std::iter::from_fn(line).take(height).collect()
}

impl State {
    fn log_text(&self) -> Option<Log> {
        let of_input = || {
            self.store
                .files()
                .get(self.log.file)
                .filter(|file| file.is_text)
                .map(|file| Log { content: file.content.clone(), index: Some(file.clone()) })
        };
        self.settings.program.clone().map(|content| Log { content, index: None }).or_else(of_input)
    }

    /// Until the first graph comes, a program's output is all there is to see.
    pub(super) fn shows_log(&self) -> bool {
        let is_live = self.settings.piped || self.settings.program.is_some();
        self.log.is_open.unwrap_or(
            self.settings.program.is_some() && self.layout.screen.height >= 36
                || is_live && matches!(self.subject, Subject::Nothing),
        )
    }

    pub fn reload_log(&mut self) {
        self.log.height = 0;
    }

    pub(super) fn settle_log(&mut self) {
        if self.layout.rows(Pane::Log) != self.log.height && !self.log.turning {
            self.log.height = self.layout.rows(Pane::Log);
            let top = self.log.top;
            self.turn_log(move |_, _| Some(top));
        }
    }

    /// Shows the page whose top `place` gives.
    fn turn_log(&mut self, place: impl FnOnce(&Log, &Ticket) -> Option<Option<u64>> + Send + 'static) {
        let Some(log) = self.log_text().filter(|_| self.layout.rows(Pane::Log) > 0) else { return };
        let (store, file, height) = (self.store.clone(), self.log.file, self.layout.rows(Pane::Log));
        self.log.turning = true;
        let work =
            move |ticket: &Ticket| place(&log, ticket).map(|top| (top, read_page(&log, &store, file, top, height)));
        self.spawn(Lane::Log, work, move |state, page| {
            state.log.turning = false;
            let Some((top, lines)) = page else { return state.say("no match") };
            let log = &mut state.log;
            let aimed = top
                .filter(|_| std::mem::take(&mut log.aim_at_top))
                .and_then(|top| lines.iter().position(|line| line.offset >= top));
            log.at =
                aimed.unwrap_or(if top.is_none() { usize::MAX } else { log.at }).min(lines.len().saturating_sub(1));
            (log.top, log.lines) = (top.and(lines.first().map(|line| line.offset)), lines);
        });
    }

    pub(super) fn toggle_log(&mut self) {
        if self.focus == Pane::Log {
            return self.close_log();
        }
        let place = self.sidebar.selected.filter(|_| self.settings.program.is_none()).map(|item| match item {
            Item::Graph(id) => (self.store.file_of(id), self.store.entry(id).place),
            Item::Event(id) => (self.store.event(id).0, self.store.event(id).1.place),
            Item::Document(id) => (self.store.document(id).0, self.store.document(id).1.place),
        });
        self.log.file = place
            .and_then(|(file, _)| self.store.files().iter().position(|other| std::sync::Arc::ptr_eq(other, file)))
            .unwrap_or(0);
        self.log.top = place.map(|(_, place)| place.offset);
        if self.log_text().is_none() {
            return self.say("this input has no text to show");
        }
        (self.log.is_open, self.log.aim_at_top, self.focus) = (Some(true), true, Pane::Log);
        self.reload_log();
    }

    pub(super) fn close_log(&mut self) {
        (self.log.is_open, self.focus) = (Some(false), Pane::Main);
    }

    pub(super) fn step_log(&mut self, rows: isize) {
        let Some(first) = self.log.lines.first().map(|line| line.offset) else { return };
        let on_screen =
            self.log.at.checked_add_signed(rows).filter(|&row| row < self.log.lines.len() && rows.abs() == 1);
        match (on_screen, rows) {
            (Some(row), _) => (self.log.at, self.log.top) = (row, Some(first)),
            (None, isize::MAX) => self.turn_log(|_, _| Some(None)),
            (None, rows) if rows == -isize::MAX => {
                self.log.aim_at_top = true;
                self.turn_log(|_, _| Some(Some(0)));
            }
            (None, rows) => self.turn_log(move |log, _| Some(Some(log.moved(first, rows)))),
        }
    }

    pub(super) fn search_log(&mut self, forward: bool) {
        let (word, from) = (self.search.clone(), self.log.lines.get(self.log.at).map_or(0, |line| line.offset));
        self.log.aim_at_top = true;
        self.turn_log(move |log, ticket| log.find(&word, from, forward, || ticket.is_stale()).map(Some));
    }

    pub(super) fn open_log_line(&mut self) {
        let Some(block) = self
            .log
            .lines
            .get(self.log.at)
            .and_then(|line| line.block)
            .filter(|_| self.log.file < self.store.files().len())
        else {
            return;
        };
        let (graph, _, document) = self.store.first_ids(self.log.file);
        let item = match block {
            Block::Graph(at) => Item::Graph(graph + at),
            Block::Document(at) => Item::Document(document + at),
        };
        if self.sidebar.items().any(|listed| listed == item) {
            self.jump(item, Landing::FirstCall);
            self.close_log();
        }
    }
}
