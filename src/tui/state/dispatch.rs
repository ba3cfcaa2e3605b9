//! From a key to what it does.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};

use super::prompt::Purpose;
use super::{Effect, Exit, State, Subject, cursor};
use crate::present::node;
use crate::style::{Role, Styled};
use crate::tui::action::Action;
use crate::tui::jobs::Lane;
use crate::tui::layout::Pane;

const COLUMNS_A_SCROLL: usize = 16;
const MOST_CONTEXT: usize = 999;

impl State {
    pub fn handle(&mut self, event: &Event) {
        match *event {
            Event::Resize(columns, rows) => self.resize(columns, rows),
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) if self.prompt.is_none() && !self.asking_to_quit => self.point(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.message = None;
        self.jumps.user_has_acted = true;
        if std::mem::take(&mut self.asking_to_quit) {
            match key.code {
                KeyCode::Char('p') if key.modifiers.is_empty() => self.effects.push(Effect::Exit(Exit::PassThrough)),
                KeyCode::Char('c') if key.modifiers.is_empty() => self.effects.push(Effect::Exit(Exit::Quit)),
                _ => self.asking_to_quit = self.settings.keymap.action(key) == Some(Action::Quit),
            }
        } else if let Some(prompt) = self.prompt.take() {
            self.type_in_prompt(prompt, key);
        } else if let Some(action) = self.settings.keymap.action(key) {
            self.act(action);
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        if !self.overlays.is_empty() && self.act_in_overlay(action) {
            return;
        }
        match action {
            Action::Down
            | Action::Up
            | Action::PageDown
            | Action::PageUp
            | Action::HalfPageDown
            | Action::HalfPageUp
            | Action::First
            | Action::Last => {
                self.step(self.focus, cursor::distance(action, self.layout.rows(self.focus)).unwrap_or(0));
            }
            Action::ScrollRight => self.scrolled += COLUMNS_A_SCROLL,
            Action::ScrollLeft => self.scrolled = self.scrolled.saturating_sub(COLUMNS_A_SCROLL),
            Action::NextPane | Action::PreviousPane => self.switch_pane(action == Action::NextPane),
            Action::Open => self.open_row(),
            Action::Close => self.close(),
            Action::Input | Action::User => self.sideways(action == Action::Input),
            Action::Sibling => self.visit_sibling(1),
            Action::Back | Action::Forward => self.travel(action == Action::Back),
            Action::NextGraph | Action::PreviousGraph => self.switch_graph(action == Action::NextGraph),
            Action::NextCompile | Action::PreviousCompile => self.switch_compile(action == Action::NextCompile),
            Action::GoTo => self.ask(Purpose::GoTo),
            Action::Search => self.ask(Purpose::Search(self.searched_row())),
            Action::NextMatch | Action::PreviousMatch => self.next_match(action == Action::NextMatch),
            Action::Filter => {
                self.ask(Purpose::Filter(self.filter.clone(), self.graph().and_then(|view| view.selected())))
            }
            Action::Find => self.ask(Purpose::Find),
            Action::Modules => self.toggle_modules(),
            Action::Saved => self.show_saved(),
            Action::Events => self.next_event(),
            Action::Crash => self.go_to_crash(),
            Action::Trace => self.show_trace(),
            Action::Diff => self.choose_partner(),
            Action::ReloadDiff => self.show_reload_diff(),
            Action::Picture => self.show_picture(),
            Action::OuterFrame | Action::InnerFrame => self.step_frame(action == Action::OuterFrame),
            Action::SourceDiff => self.show_source_diff(),
            Action::Edit => self.edit(),
            Action::Copy => self.copy(),
            Action::MoreContext => self.settings.context = MOST_CONTEXT.min(self.settings.context.saturating_add(1)),
            Action::LessContext => self.settings.context = self.settings.context.saturating_sub(1),
            Action::Log => self.toggle_log(),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Redraw => self.effects.push(Effect::Redraw),
            Action::Help => self.show_text(Styled::new(Role::Title, "Keys"), &self.settings.keymap.help()),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Quit if self.is_fed() => self.asking_to_quit = true,
            Action::Quit => self.effects.push(Effect::Exit(Exit::Quit)),
        }
    }

    pub(super) fn step(&mut self, pane: Pane, rows: isize) {
        match pane {
            Pane::Graphs => {
                let mut cursor = self.sidebar.cursor;
                cursor.step(rows, self.sidebar.rows.len(), |row| self.sidebar.item(row).is_some());
                if let Some(item) = self.sidebar.item(cursor.at).filter(|&item| Some(item) != self.sidebar.selected) {
                    let landing = self.landing_in(item);
                    self.sidebar.cursor = cursor;
                    self.open(item, landing);
                }
            }
            Pane::Modules => self.step_modules(rows),
            Pane::Source => self.step_source(rows),
            Pane::Log => self.step_log(rows),
            Pane::Main | Pane::Context | Pane::Stack => self.step_subject(rows),
        }
    }

    fn sideways(&mut self, left: bool) {
        match self.focus {
            Pane::Modules => self.fold_module(left),
            Pane::Graphs if left => {}
            Pane::Graphs => self.focus = Pane::Main,
            Pane::Main if self.graph().is_some() => self.follow_data(left),
            _ => self.act(if left { Action::ScrollLeft } else { Action::ScrollRight }),
        }
    }

    fn switch_pane(&mut self, forward: bool) {
        let side =
            if self.modules.is_some() { Some(Pane::Modules) } else { (!self.store.is_empty()).then_some(Pane::Graphs) };
        let source = matches!(self.subject, Subject::Graph(_) | Subject::Event(_)).then_some(Pane::Source);
        let panes: Vec<Pane> =
            [Some(Pane::Main), source, self.shows_log().then_some(Pane::Log), side].into_iter().flatten().collect();
        let at = panes.iter().position(|&pane| pane == self.focus).unwrap_or(0);
        (self.focus, self.scrolled) = (panes[(at + if forward { 1 } else { panes.len() - 1 }) % panes.len()], 0);
    }

    pub(super) fn open_row(&mut self) {
        match (self.focus, &self.subject) {
            (Pane::Graphs, _) => self.focus = Pane::Main,
            (Pane::Modules, _) => self.filter_by_module(),
            (Pane::Source, _) => self.open_source_line(),
            (Pane::Log, _) => self.open_log_line(),
            (_, Subject::Graph(view)) => {
                let details = view.selected().map(|id| node::details(&view.graph, id));
                if let Some(lines) = details {
                    self.show_text(Styled::new(Role::Title, "Node"), &lines);
                }
            }
            (_, Subject::Event(_)) => self.go_to_crash(),
            (_, Subject::Document(_)) => self.show_trace(),
            (_, Subject::Nothing | Subject::Unreadable(_)) => {}
        }
    }

    /// Undoes one thing at a time, the most passing first.
    fn close(&mut self) {
        self.scrolled = 0;
        match self.focus {
            _ if self.question.take().is_some() => self.cancel(Lane::Question),
            _ if self.zoomed => self.zoomed = false,
            Pane::Log => self.close_log(),
            Pane::Modules => self.toggle_modules(),
            Pane::Graphs | Pane::Source => self.focus = Pane::Main,
            _ if self.filter.is_some() || !self.search.is_empty() => {
                self.search.clear();
                self.set_filter(None);
            }
            _ if self.modules.is_some() => self.modules = None,
            _ => self.close_log(),
        }
    }
}
