//! Search as you type, in the pane that has the keys.

use std::sync::Arc;

use super::{State, Subject};
use crate::model::{Graph, NodeId};
use crate::present::node;
use crate::present::outline::OutlineRow as Row;
use crate::source::SourceFile;
use crate::tui::jobs::{Lane, Ticket};
use crate::tui::layout::Pane;

/// Says whether a row holds the word.
type Test = Box<dyn Fn(usize, &str) -> bool + Send>;

/// `word` is in lower case.
fn holds(text: &str, word: &str) -> bool {
    text.as_bytes().windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// In what its row shows, but not in its arguments: a search for a name should find the node, not its users.
fn node_holds(graph: &Graph, id: NodeId, word: &str) -> bool {
    let node = &graph.nodes()[id];
    let constants =
        node.arguments().filter(|argument| graph.find(argument).is_none() && !argument.starts_with(['(', '[']));
    let mut texts = [&node.name, node::label(node), node.target()].into_iter().chain(constants);
    texts.any(|text| holds(text, word)) || (node.value.is_some() && holds(&node::value(node), word))
}

fn in_text(text: Arc<SourceFile>) -> (usize, Test) {
    (
        text.line_count() as usize,
        Box::new(move |row, word| text.line(row as u32 + 1).is_some_and(|line| holds(line, word))),
    )
}

impl State {
    /// How many rows the searched pane has, and how to test one.
    fn searched(&self) -> Option<(usize, Test)> {
        match &self.subject {
            _ if self.focus == Pane::Source => self.listing()?.file.cloned().map(in_text),
            Subject::Graph(view) => {
                let (graph, rows) = (view.graph.clone(), view.rows.clone());
                let test = move |row: usize, word: &str| match rows[row] {
                    Row::Node(id) => node_holds(&graph, id, word),
                    Row::Heading(id) => holds(graph.nodes()[id].module_path(), word),
                    Row::Unparsed(index) => holds(&graph.unparsed[index as usize].text, word),
                };
                Some((view.rows.len(), Box::new(test)))
            }
            Subject::Event(view) => {
                let rows = view.rows.clone();
                Some((rows.len(), Box::new(move |row, word| holds(rows[row].text(), word))))
            }
            Subject::Document(view) => Some(in_text(view.text.clone())),
            Subject::Nothing | Subject::Unreadable(_) => None,
        }
    }

    pub(super) fn searched_row(&self) -> usize {
        if self.focus == Pane::Source {
            self.source.cursor.at
        } else {
            self.main_cursor().map_or(0, |cursor| cursor.at)
        }
    }

    pub(super) fn go_to_row(&mut self, row: usize) {
        match &mut self.subject {
            _ if self.focus == Pane::Source => self.source.cursor.at = row,
            Subject::Graph(view) => {
                view.cursor.at = row;
                self.step_subject(0);
            }
            Subject::Event(view) => (view.cursor.at, view.cursor.top) = (row, row),
            Subject::Document(view) => view.cursor.at = row,
            Subject::Nothing | Subject::Unreadable(_) => {}
        }
    }

    /// The search while it is being typed: always from the row on which it began.
    pub(super) fn search_from(&mut self, origin: usize, word: &str) {
        self.search = word.to_ascii_lowercase();
        if self.focus != Pane::Log {
            if word.is_empty() { self.go_to_row(origin) } else { self.find_match(origin, true) }
        }
    }

    /// Makes the search a jump, so that the history leads back to where it began.
    pub(super) fn end_search(&mut self, origin: usize) {
        if self.focus == Pane::Log {
            return self.search_log(true);
        }
        let found = self.searched_row();
        self.go_to_row(origin);
        self.leave();
        self.go_to_row(found);
        self.find_match(origin, true);
    }

    pub(super) fn next_match(&mut self, forward: bool) {
        let at = self.searched_row();
        // A match on a heading selects the row below it.
        let is_under_heading = self.focus != Pane::Source
            && self.graph().is_some_and(|view| at > 0 && matches!(view.rows[at - 1], Row::Heading(_)));
        if self.search.is_empty() {
            self.say("there is no search to repeat");
        } else if self.focus == Pane::Log {
            self.search_log(forward);
        } else {
            self.find_match(if forward { at + 1 } else { at - usize::from(is_under_heading) }, forward);
        }
    }

    /// Goes to the first match from row `start` on, or to the last before it, round the end if need be.
    fn find_match(&mut self, start: usize, forward: bool) {
        let Some((len, test)) = self.searched().filter(|_| !self.search.is_empty()) else { return };
        let word = self.search.clone();
        let work = move |ticket: &Ticket| {
            let rows = (0..len).map(|step| if forward { (start + step) % len } else { (start + len - 1 - step) % len });
            rows.take_while(|_| !ticket.is_stale()).find(|&row| test(row, &word))
        };
        self.spawn(Lane::Search, work, |state, found| match found {
            Some(row) => state.go_to_row(row),
            None => state.warn(format!("no match for `{}`", state.search)),
        });
    }
}
