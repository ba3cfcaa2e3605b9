//! The line at the bottom in which a search, a query or a graph's name is typed.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::filter::Filter;
use super::subject::Landing;
use super::{Item, State};
use crate::model::NodeId;
use crate::query;
use crate::style::{Role, Styled};
use crate::tui::jobs::Lane;

pub enum Purpose {
    /// With the row that it started on.
    Search(usize),
    /// With the filter and the node from before, so that a half-typed word does not move the selection for good.
    Filter(Option<Filter>, Option<NodeId>),
    Find,
    GoTo,
}

pub struct Prompt {
    pub input: Input,
    /// Completions, or what is wrong with the text.
    pub hint: Styled,
    purpose: Purpose,
}

impl Prompt {
    pub fn label(&self) -> &'static str {
        match self.purpose {
            Purpose::Search(_) => "/",
            Purpose::Filter(..) => "filter: ",
            Purpose::Find => "find in all graphs: ",
            Purpose::GoTo => "graph: ",
        }
    }

    fn is_query(&self) -> bool {
        matches!(self.purpose, Purpose::Filter(..) | Purpose::Find)
    }
}

fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap_or(text)
}

impl State {
    pub(super) fn ask(&mut self, purpose: Purpose) {
        let mut prompt = Prompt { input: Input::default(), hint: Styled::default(), purpose };
        if let Some(filter) = self.filter.as_ref().filter(|filter| filter.is_query() && prompt.is_query()) {
            prompt.input = Input::new(format!("{} ", filter.text));
        }
        prompt.hint = self.hint(&prompt);
        self.prompt = Some(prompt);
    }

    pub(super) fn type_in_prompt(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let erases_prompt = key.code == KeyCode::Backspace && prompt.input.value().is_empty();
        if key.code == KeyCode::Esc || key == KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL) || erases_prompt
        {
            return self.abandon(prompt.purpose);
        }
        if key.code == KeyCode::Enter || key == KeyEvent::new(KeyCode::Char('j'), KeyModifiers::CONTROL) {
            if let Err(error) = self.submit(&prompt) {
                prompt.hint = Styled::new(Role::Error, format!("{error:#}"));
                self.prompt = Some(prompt);
            }
            return;
        }
        if key.code == KeyCode::Tab && prompt.is_query() {
            prompt.input = Input::new(self.completed(prompt.input.value()));
        } else {
            prompt.input.handle_event(&Event::Key(key));
        }
        let text = prompt.input.value();
        match prompt.purpose {
            Purpose::Search(origin) => self.search_from(origin, text),
            // While a word is half typed, the last query that made sense stays.
            Purpose::Filter(_, node) => {
                if let Ok(filter) = Filter::parse(text) {
                    self.set_filter_near(filter, node);
                }
            }
            Purpose::Find | Purpose::GoTo => {}
        }
        prompt.hint = self.hint(&prompt);
        self.prompt = Some(prompt);
    }

    fn completions(&self, text: &str) -> Vec<String> {
        query::complete(text, self.graph().map_or(&Default::default(), |view| &*view.graph))
    }

    /// `text` with its last word made as long as all its completions agree.
    fn completed(&self, text: &str) -> String {
        let completions = self.completions(text);
        let Some(first) = completions.first() else { return text.to_owned() };
        let shared = first
            .char_indices()
            .map(|(at, c)| &first[..at + c.len_utf8()])
            .take_while(|start| completions.iter().all(|other| other.starts_with(start)))
            .last();
        shared.filter(|shared| shared.len() > text.len()).unwrap_or(text).to_owned()
    }

    fn hint(&self, prompt: &Prompt) -> Styled {
        let text = prompt.input.value();
        match prompt.purpose {
            Purpose::Search(_) => Styled::default(),
            Purpose::GoTo => {
                Styled::new(Role::Dim, "a number, a kind, a compile id, both (0/1:forward) or part of a name")
            }
            Purpose::Filter(..) | Purpose::Find => match (self.completions(text), Filter::parse(text)) {
                (completions, Err(error)) if completions.is_empty() => Styled::new(Role::Error, format!("{error:#}")),
                (completions, _) => Styled::new(
                    Role::Dim,
                    completions.iter().map(|whole| last_word(whole.trim_end())).collect::<Vec<_>>().join("  "),
                ),
            },
        }
    }

    fn submit(&mut self, prompt: &Prompt) -> anyhow::Result<()> {
        let text = prompt.input.value();
        match prompt.purpose {
            Purpose::Search(origin) => self.end_search(origin),
            Purpose::Filter(_, node) => self.set_filter_near(Filter::parse(text)?, node),
            _ if text.trim().is_empty() => {}
            Purpose::Find => self.find_everywhere(text)?,
            Purpose::GoTo => {
                let found = crate::answer::select::graphs(&self.store, Some(text.trim()))?;
                if let Some(&id) = found.first() {
                    self.jump(Item::Graph(id), Landing::FirstCall);
                }
            }
        }
        Ok(())
    }

    fn abandon(&mut self, purpose: Purpose) {
        match purpose {
            Purpose::Search(origin) => {
                self.search_from(origin, "");
                self.cancel(Lane::Search);
            }
            Purpose::Filter(before, node) => self.set_filter_near(before, node),
            Purpose::Find | Purpose::GoTo => {}
        }
    }
}
