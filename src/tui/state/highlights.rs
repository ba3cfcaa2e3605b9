//! Syntax colours for the lines on screen. Text is drawn plain until they come.

use std::ops::Range;
use std::sync::Arc;

use super::State;
use crate::source::SourceFile;
use crate::source::highlight::Inks;
use crate::tui::jobs::{Lane, Ticket};

/// How many lines beyond the screen are highlighted, on each side.
const HIGHLIGHT_AHEAD: u32 = 60;

#[derive(Default)]
pub struct Highlights {
    /// With the number of the first line.
    done: Option<(Arc<SourceFile>, u32, Vec<Inks>)>,
    asked: Option<(Arc<SourceFile>, Range<u32>)>,
}

impl Highlights {
    pub fn inks(&self, file: &Arc<SourceFile>, line: u32) -> Option<&Inks> {
        let (_, first, inks) = self.done.as_ref().filter(|(known, ..)| known.text == file.text)?;
        inks.get(line.checked_sub(*first)? as usize)
    }
}

impl State {
    /// Has the lines after `top` highlighted, unless they are or will be.
    pub(super) fn highlight(&mut self, file: Arc<SourceFile>, top: u32, height: usize) {
        let (first, last) = (top + 1, top + height as u32);
        let covers = |(asked, range): &(Arc<SourceFile>, Range<u32>)| {
            asked.text == file.text && range.contains(&first) && range.contains(&last)
        };
        if height == 0 || self.highlights.asked.as_ref().is_some_and(covers) {
            return;
        }
        // A definition starts outside any string, so the grammar need not start at the file's top.
        let near = first.saturating_sub(HIGHLIGHT_AHEAD).max(1);
        let is_definition = |&line: &u32| {
            file.line(line)
                .is_some_and(|text| ["def ", "class "].iter().any(|word| text.trim_start().starts_with(word)))
        };
        let earliest = near.saturating_sub(5 * HIGHLIGHT_AHEAD).max(1);
        let range = (earliest..=near).rev().find(is_definition).unwrap_or(earliest)..last + HIGHLIGHT_AHEAD;
        self.highlights.asked = Some((file.clone(), range.clone()));
        let colours = self.theme.syntax.clone();
        let work = move |ticket: &Ticket| {
            let inks = colours
                .highlight(range.clone().filter_map(|line| file.line(line)))
                .take_while(|_| !ticket.is_stale())
                .collect();
            (file, range.start, inks)
        };
        self.spawn(Lane::Highlight, work, |state, highlighted| state.highlights.done = Some(highlighted));
    }
}
