//! What the viewer shows and how keys change it. Nothing here does I/O: it asks for [`Effect`]s.

mod bookmark;
mod comparing;
mod cursor;
mod dispatch;
mod filter;
mod graph;
mod handover;
mod highlights;
mod jumps;
mod log;
mod modules;
mod mouse;
mod overlay;
mod prompt;
mod questions;
mod search;
mod selection;
mod sidebar;
mod source;
mod subject;
mod tracing;

use std::path::PathBuf;
use std::sync::Arc;

use ratatui::layout::Rect;

use self::bookmark::Bookmark;
pub use self::cursor::Cursor;
use self::filter::Filter;
pub use self::graph::GraphView;
use self::highlights::Highlights;
use self::jumps::Jumps;
use self::log::LogPane;
use self::modules::ModulePane;
pub use self::overlay::Overlay;
use self::prompt::Prompt;
use self::selection::Loading;
pub use self::sidebar::{Item, SideRow, Sidebar};
use self::source::SourcePane;
pub use self::subject::{DocumentView, EventView, Subject};
use super::jobs::{Lane, Ticket, Work};
use super::keymap::Keymap;
use super::layout::{Layout, Needs, Pane};
use crate::compile::Workspace as Store;
use crate::input::Content;
use crate::parse::profile::ProfiledLine;
use crate::source::Locator;
use crate::style::{Role, Styled, Theme};
use crate::watch::{Status, Update};

/// Up to this many nodes, any job on a graph takes no longer than a few frames.
const SMALL_GRAPH: usize = 20_000;

pub struct Settings {
    /// The inputs' names.
    pub title: String,
    pub keymap: Keymap,
    pub context: usize,
    pub profile: Arc<[ProfiledLine]>,
    pub locator: Arc<Locator>,
    pub watching: bool,
    pub piped: bool,
    /// The output of the program under `run`.
    pub program: Option<Arc<Content>>,
    /// Where to start, until that has been found.
    pub graph: Option<String>,
    pub node: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Quit,
    /// The program that feeds the viewer goes on, with its output on the terminal.
    PassThrough,
    Signalled(u8),
}

/// Of the program under `run`.
pub struct Ending {
    pub status: u8,
    /// What to say if there turns out to be no graph.
    pub why_nothing: String,
    pub faults: Vec<String>,
}

pub enum Effect {
    /// Without work, it cancels the lane's job.
    Job(Lane, Option<Work>),
    Copy(String),
    Edit(PathBuf, u32),
    Redraw,
    Suspend,
    Exit(Exit),
}

pub struct State {
    pub settings: Settings,
    pub theme: Theme,
    pub store: Store,
    /// Absent until the inputs have first been looked at.
    pub status: Option<Status>,
    /// How the program under `run` has ended.
    pub ending: Option<Ending>,
    pub sidebar: Sidebar,
    pub subject: Subject,
    pub loading: Loading,
    pub source: SourcePane,
    pub highlights: Highlights,
    pub log: LogPane,
    pub modules: Option<ModulePane>,
    /// What a question that is not answered yet is doing.
    pub question: Option<&'static str>,
    pub filter: Option<Filter>,
    pub search: String,
    pub prompt: Option<Prompt>,
    pub overlays: Vec<Overlay>,
    pub message: Option<Styled>,
    pub asking_to_quit: bool,
    pub layout: Layout,
    pub focus: Pane,
    pub zoomed: bool,
    /// Columns scrolled off to the left, in the pane that has the keys.
    pub scrolled: usize,
    /// What the user last chose. It outlasts a reload in which that is missing.
    wanted: Option<Bookmark>,
    jumps: Jumps,
    effects: Vec<Effect>,
}

impl State {
    pub fn new(settings: Settings, theme: Theme) -> Self {
        Self {
            store: Store::new(settings.locator.clone(), settings.profile.clone()),
            settings,
            theme,
            status: None,
            ending: None,
            sidebar: Sidebar::default(),
            subject: Subject::Nothing,
            loading: Loading::default(),
            source: SourcePane::default(),
            highlights: Highlights::default(),
            log: LogPane::default(),
            modules: None,
            question: None,
            filter: None,
            search: String::new(),
            prompt: None,
            overlays: Vec::new(),
            message: None,
            asking_to_quit: false,
            layout: Layout::default(),
            focus: Pane::Main,
            zoomed: false,
            scrolled: 0,
            wanted: None,
            jumps: Jumps::default(),
            effects: Vec::new(),
        }
    }

    /// Has `work` done in the background, and then `apply` with its result unless a newer job has come.
    fn spawn<T: Send + 'static>(
        &mut self,
        lane: Lane,
        work: impl FnOnce(&Ticket) -> T + Send + 'static,
        apply: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let job: Work = Box::new(|ticket| {
            let result = work(ticket);
            Box::new(|state| apply(state, result))
        });
        self.effects.push(Effect::Job(lane, Some(job)));
    }

    fn cancel(&mut self, lane: Lane) {
        self.effects.push(Effect::Job(lane, None));
    }

    fn say(&mut self, text: impl AsRef<str>) {
        self.message = Some(Styled::new(Role::Plain, text));
    }

    pub fn warn(&mut self, text: impl AsRef<str>) {
        self.message = Some(Styled::new(Role::Warning, text));
    }

    pub fn is_small(&self) -> bool {
        let size = self.sidebar.selected.and_then(Item::graph).and_then(|id| self.store.entry(id).nodes);
        size.or(self.graph().map(|view| view.graph.nodes().len())).is_none_or(|nodes| nodes <= SMALL_GRAPH)
    }

    /// Whether a program is still writing to the viewer.
    pub fn is_fed(&self) -> bool {
        (self.settings.program.is_some() && self.ending.is_none())
            || self.status.as_ref().map_or(self.settings.piped, |status| status.arriving)
    }

    fn is_scanning(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.scanning.is_some())
    }

    pub fn notices(&self) -> impl Iterator<Item = &String> {
        const MOST: usize = 2;
        self.status.iter().flat_map(|status| &status.notices).take(MOST)
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.layout.screen = Rect::new(0, 0, columns, rows);
        self.lay_out();
    }

    pub fn update(&mut self, update: Update) {
        let has_new_sources = !self.store.embeds_same_sources(&update.dump);
        self.store = self.store.with(update.dump);
        if has_new_sources {
            self.reload_source();
        }
        self.status = Some(update.status);
        self.sidebar.rebuild(&self.store);
        self.follow_selection();
        self.notice_crash();
        self.reload_log();
    }

    pub fn program_ended(&mut self, ending: Ending) {
        if let Some(fault) = ending.faults.first() {
            self.warn(format!("the capture may be incomplete: {fault}"));
        }
        self.ending = Some(ending);
        self.reload_log();
    }

    fn lay_out(&mut self) {
        let needs = Needs {
            focus: self.focus,
            zoomed: self.zoomed,
            graphs: !self.store.is_empty(),
            modules: self.modules.is_some(),
            log: self.shows_log(),
            source: matches!(self.subject, Subject::Graph(_) | Subject::Event(_)),
            context: self.graph().map(|_| self.settings.context),
        };
        let notices = self.notices().map(|notice| self.notice_rows(notice).len()).sum::<usize>() as u16;
        self.layout = Layout::new(self.layout.screen, notices, needs);
    }

    pub fn notice_rows(&self, notice: &str) -> Vec<Styled> {
        const MOST_ROWS: usize = 3;
        let mut rows = Styled::new(Role::Warning, format!(" ! {notice}")).wrapped(self.layout.screen.width.into());
        rows.truncate(MOST_ROWS);
        rows
    }

    /// Brings all that follows from the last change up to date, and hands over what must be done for it.
    pub fn settle(&mut self) -> Vec<Effect> {
        if self.asking_to_quit && !self.is_fed() {
            self.effects.push(Effect::Exit(Exit::Quit));
        }
        self.lay_out();
        self.settle_modules();
        if self.layout.content(self.focus).is_empty() {
            self.focus = Pane::Main;
        }
        self.sidebar.cursor.keep_visible(self.layout.rows(Pane::Graphs), self.sidebar.rows.len());
        self.settle_subject();
        self.settle_source();
        self.settle_log();
        self.settle_overlay();
        std::mem::take(&mut self.effects)
    }
}
