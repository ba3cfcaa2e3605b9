//! The one list: it moves, clicks, searches, folds and sorts for every pane and overlay.
//!
//! A move takes the same time however many rows there are. Whatever reads all of them runs in a task.

mod cursor;
mod motion;
mod order;
mod rows;
mod search;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use self::cursor::Cursor;
pub use self::motion::{Direction, Motion, SearchStep};
pub use self::order::SortOrder;
use self::order::{Order, ancestors};
pub use self::rows::{Rows, contains_word};
pub use self::search::no_match;
use self::search::{Search, Sought};
use super::task::{Jobs, Task};
use crate::style::{Role, Styled};
use crate::text::grouped;

#[derive(Clone)]
struct Arrangement {
    /// All rows, also those that are folded away, in which a search looks.
    sorted: Order,
    shown: Order,
}

impl Arrangement {
    fn natural(len: usize) -> Self {
        Self { sorted: Order::Natural(len), shown: Order::Natural(len) }
    }
}

pub struct List {
    rows: Arc<dyn Rows>,
    arrangement: Arrangement,
    arranging: Task<Arrangement>,
    sort_order: Option<SortOrder>,
    folded: FxHashSet<String>,
    search: Search,
    cursor: Cursor,
    /// The row that the cursor stays on when the arrangement changes. Without one, it goes to the first.
    aim: Option<usize>,
    /// How many rows of the pane stand above the list.
    header_rows: usize,
    /// Plain text only scrolls, and has no selected row.
    is_text: bool,
    has_moved: bool,
}

impl Default for List {
    fn default() -> Self {
        Self::new(Arc::new(Vec::<Styled>::new()))
    }
}

impl List {
    /// Starts on the first row that is no heading.
    pub fn new(rows: Arc<dyn Rows>) -> Self {
        let mut list = Self {
            arrangement: Arrangement::natural(rows.len()),
            rows,
            arranging: Task::default(),
            sort_order: None,
            folded: FxHashSet::default(),
            search: Search::default(),
            cursor: Cursor::default(),
            aim: None,
            header_rows: 0,
            is_text: false,
            has_moved: false,
        };
        list.select(0);
        list
    }

    pub fn of_text(rows: Arc<dyn Rows>) -> Self {
        Self { is_text: true, ..Self::new(rows) }
    }

    /// Keeps the folds and the window. A sort order is about the old rows, so it is dropped.
    pub fn set_rows(&mut self, rows: Arc<dyn Rows>, jobs: &Jobs) {
        self.arrangement = Arrangement::natural(rows.len());
        self.rows = rows;
        self.sort_order = None;
        self.has_moved = false;
        self.search.cancel();
        self.select(self.aim.unwrap_or(0));
        self.rearrange(jobs);
    }

    /// Takes in what the list's tasks have found. The error says that a search found nothing.
    pub fn poll(&mut self, jobs: &Jobs) -> Result<()> {
        if let Some(arrangement) = self.arranging.take() {
            self.adopt(arrangement?);
        }
        if let Some(found) = self.search.take_match() {
            let row = found?;
            self.reveal(row, jobs);
            self.search.last_match = Some(row);
        }
        Ok(())
    }

    /// Gives the list a pane of `height` rows, whose first `header_rows` are not its own.
    pub fn set_height(&mut self, height: usize, header_rows: usize) {
        self.header_rows = header_rows;
        self.cursor.height = height.saturating_sub(header_rows);
    }

    /// Like [`Self::set_height`], and scrolls to the cursor.
    pub fn fit(&mut self, height: usize, header_rows: usize) {
        self.set_height(height, header_rows);
        let len = self.arrangement.shown.len();
        if self.is_text {
            self.cursor.top = self.cursor.top.min(len.saturating_sub(self.cursor.height));
        } else if self.cursor.height > 0 {
            self.cursor.keep_visible(len);
        }
    }

    pub fn apply(&mut self, motion: Motion<'_>, jobs: &Jobs) {
        match motion {
            Motion::By(distance) => self.step(distance),
            Motion::Click(pane_row) => self.click(pane_row),
            Motion::Search(SearchStep::Begin, _) => self.search.origin = self.selected().unwrap_or(0),
            Motion::Search(_, "") => {
                self.search.cancel();
                self.reveal(self.search.origin, jobs);
            }
            Motion::Search(SearchStep::Type | SearchStep::Accept, word) => {
                self.look_for(word, self.search.origin, None, jobs);
            }
            Motion::Search(SearchStep::Repeat(direction), word) => {
                let from = self.search.last_match.or(self.selected()).unwrap_or(0);
                self.look_for(word, from, Some(direction), jobs);
            }
        }
    }

    /// Folds the selected row. If that is folded already, or cannot be, goes to its parent.
    pub fn fold(&mut self, jobs: &Jobs) {
        let Some(row) = self.selected() else { return };
        let is_newly_folded = self.rows.fold_key(row).is_some_and(|key| self.folded.insert(key.to_owned()));
        let parent = ancestors(&*self.rows, row).next();
        if is_newly_folded {
            self.rearrange(jobs);
        } else if let Some(parent) = parent {
            self.reveal(parent, jobs);
        }
    }

    pub fn unfold(&mut self, jobs: &Jobs) {
        let key = self.selected().and_then(|row| self.rows.fold_key(row));
        if key.is_some_and(|key| self.folded.remove(key)) {
            self.rearrange(jobs);
        }
    }

    pub fn is_folded(&self, row: usize) -> bool {
        self.rows.fold_key(row).is_some_and(|key| self.folded.contains(key))
    }

    /// Without an `order`, it restores the rows' own. The cursor stays on its row.
    pub fn sort_by(&mut self, order: Option<SortOrder>, jobs: &Jobs) {
        self.sort_order = order;
        self.rearrange(jobs);
    }

    /// Has the cursor go to the row that comes first once the list is sorted.
    pub fn aim_at_first(&mut self) {
        self.aim = None;
    }

    /// Puts the cursor on `row`; or on the next row if that is a heading, or on the fold that hides it.
    pub fn select(&mut self, row: usize) {
        let Some(last) = self.rows.len().checked_sub(1) else { return };
        let row = row.min(last);
        if self.selected() != Some(row) {
            let mut candidates = std::iter::once(row).chain(ancestors(&*self.rows, row));
            self.cursor.at = candidates.find_map(|row| self.arrangement.shown.position_of(row)).unwrap_or(0);
            self.search.last_match = None;
        }
        self.step_cursor(0);
        self.aim = Some(row);
    }

    /// Scrolls so that `rows_above` rows stand above the selected one.
    pub fn scroll_to_selected(&mut self, rows_above: usize) {
        self.cursor.top = self.cursor.at.saturating_sub(rows_above);
    }

    pub fn rows_above_selected(&self) -> usize {
        self.cursor.at.saturating_sub(self.cursor.top)
    }

    pub fn selected(&self) -> Option<usize> {
        let shown = &self.arrangement.shown;
        (self.cursor.at < shown.len()).then(|| shown.row_at(self.cursor.at))
    }

    /// The selected row, if the user has moved the cursor since the last call.
    pub fn take_moved(&mut self) -> Option<usize> {
        if std::mem::take(&mut self.has_moved) { self.selected() } else { None }
    }

    /// The rows on screen, from the top.
    pub fn visible(&self) -> impl Iterator<Item = usize> + '_ {
        let shown = &self.arrangement.shown;
        self.cursor.window(shown.len()).map(|position| shown.row_at(position))
    }

    /// The row of the pane on which the cursor stands.
    pub fn highlighted(&self) -> Option<usize> {
        let window = self.cursor.window(self.arrangement.shown.len());
        let is_shown = !self.is_text && window.contains(&self.cursor.at);
        is_shown.then(|| self.header_rows + self.rows_above_selected())
    }

    /// `1–20 of 55`, or nothing if all rows fit.
    pub fn position(&self) -> Styled {
        let len = self.arrangement.shown.len();
        if len <= self.cursor.height {
            return Styled::default();
        }
        let window = self.cursor.window(len);
        let [first, last, all] = [window.start + 1, window.end, len].map(|number| grouped(number as u64));
        Styled::new(Role::Dim, format!("{first}–{last} of {all}"))
    }

    fn step_cursor(&mut self, distance: isize) {
        let shown = &self.arrangement.shown;
        self.cursor.step(distance, shown.len(), |position| !self.rows.is_heading(shown.row_at(position)));
    }

    fn step(&mut self, distance: isize) {
        if self.is_text {
            self.cursor.scroll(distance, self.arrangement.shown.len());
        } else {
            self.step_cursor(distance);
        }
        self.aim = self.selected();
        self.search.last_match = None;
        self.has_moved = true;
    }

    fn click(&mut self, pane_row: usize) {
        let Some(row_in_window) = pane_row.checked_sub(self.header_rows) else { return };
        if !self.is_text {
            self.cursor.at = self.cursor.top + row_in_window;
            self.step(0);
        }
    }

    fn look_for(&mut self, word: &str, from: usize, direction: Option<Direction>, jobs: &Jobs) {
        let order = self.arrangement.sorted.clone();
        self.search.start(jobs, Sought { rows: self.rows.clone(), order, word: word.to_owned(), from, direction });
    }

    /// Moves to `row` for the user, and opens the folds that hide it.
    fn reveal(&mut self, row: usize, jobs: &Jobs) {
        if row >= self.rows.len() {
            return;
        }
        let folds = self.folded.len();
        for key in ancestors(&*self.rows, row).filter_map(|ancestor| self.rows.fold_key(ancestor)) {
            self.folded.remove(key);
        }
        self.select(row);
        self.has_moved = true;
        if self.is_text {
            self.scroll_to_selected(0);
        }
        if self.folded.len() < folds {
            self.rearrange(jobs);
        }
    }

    fn rearrange(&mut self, jobs: &Jobs) {
        if self.sort_order.is_none() && self.folded.is_empty() {
            self.arranging.cancel();
            return self.adopt(Arrangement::natural(self.rows.len()));
        }
        let rows = self.rows.clone();
        let sort_order = self.sort_order.clone();
        let folded = self.folded.clone();
        self.arranging.start(jobs, move |_| {
            let sorted = match &sort_order {
                Some(order) => Order::sorted(&*rows, order),
                None => Order::Natural(rows.len()),
            };
            Ok(Arrangement { shown: sorted.without_folded(&*rows, &folded), sorted })
        });
    }

    fn adopt(&mut self, arrangement: Arrangement) {
        let before = self.selected();
        self.arrangement = arrangement;
        match self.aim {
            Some(row) => self.select(row),
            None => self.step(-isize::MAX),
        }
        self.has_moved |= self.selected() != before;
    }
}
