//! The list of graphs, events and generated code, by compile.

use super::Cursor;
use crate::model::DocumentId;
use crate::model::EventId;
use crate::model::EventKind;
use crate::model::GraphId;
use crate::store::Compile;
use crate::store::Dump;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Graph(GraphId),
    Event(EventId),
    Document(DocumentId),
}

impl Item {
    pub fn graph(self) -> Option<GraphId> {
        if let Self::Graph(id) = self { Some(id) } else { None }
    }

    /// In the order in which they happened: what caused the compile, its graphs, and what came of it.
    pub fn of_compile<'a>(dump: &'a Dump, compile: &'a Compile) -> impl Iterator<Item = Self> + 'a {
        let events = move |early: bool| {
            let is_early = move |id: &&EventId| dump.event(**id).1.event.kind <= EventKind::GraphBreak;
            compile.events.iter().filter(move |id| is_early(id) == early).map(|&id| Self::Event(id))
        };
        let code = compile.documents.iter().filter(|&&id| dump.document(id).1.is_code()).map(|&id| Self::Document(id));
        events(true).chain(compile.graphs.iter().map(|&id| Self::Graph(id))).chain(code).chain(events(false))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideRow {
    File(usize),
    /// A position in [`Dump::compiles`].
    Compile(usize),
    Item(Item),
}

#[derive(Default)]
pub struct Sidebar {
    pub rows: Vec<SideRow>,
    pub cursor: Cursor,
    pub selected: Option<Item>,
}

impl Sidebar {
    /// Ids may mean something else in a new dump, so nothing is selected after this.
    pub fn rebuild(&mut self, dump: &Dump) {
        self.rows.clear();
        self.selected = None;
        let several_files =
            dump.compiles().first().map(|compile| compile.file) != dump.compiles().last().map(|compile| compile.file);
        let mut file = None;
        for (index, compile) in dump.compiles().iter().enumerate() {
            let starts_file = file.replace(compile.file) != Some(compile.file) && several_files;
            self.rows.extend(starts_file.then_some(SideRow::File(compile.file)));
            let is_named = compile.origin.compile_id.is_some() || compile.origin.rank.is_some();
            self.rows.extend((is_named || (index > 0 && !starts_file)).then_some(SideRow::Compile(index)));
            self.rows.extend(Item::of_compile(dump, compile).map(SideRow::Item));
        }
    }

    pub fn item(&self, row: usize) -> Option<Item> {
        if let SideRow::Item(item) = self.rows.get(row)? { Some(*item) } else { None }
    }

    pub fn select(&mut self, item: Item) {
        self.selected = Some(item);
        if self.item(self.cursor.at) != Some(item) {
            self.cursor.at = self.rows.iter().position(|row| *row == SideRow::Item(item)).unwrap_or(0);
        }
    }

    /// The items after the selected one, or before it, nearest first.
    pub fn beyond(&self, forward: bool) -> impl Iterator<Item = Item> + '_ {
        let at = self.cursor.at;
        let count = if forward { self.rows.len().saturating_sub(at + 1) } else { at };
        (1..=count).filter_map(move |step| self.item(if forward { at + step } else { at - step }))
    }

    pub fn items(&self) -> impl Iterator<Item = Item> + '_ {
        (0..self.rows.len()).filter_map(|row| self.item(row))
    }
}
