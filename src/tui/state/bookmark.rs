//! Names a graph and a node in a way that survives a reload, in which numbers and offsets change.

use std::sync::Arc;

use super::Item;
use crate::model::{Name, NodeId, Origin};
use crate::present::listing;
use crate::store::Dump;

#[derive(Clone, Debug, PartialEq)]
pub struct Bookmark {
    group: Arc<str>,
    compile: (Option<Name>, Option<u32>),
    kind: &'static str,
    name: Name,
    /// Its position among its like with the same name, and among all of its like.
    positions: (usize, usize),
    /// With its position, for when no node has the name any more.
    pub node: Option<(Name, NodeId)>,
}

fn kind_and_name(dump: &Dump, item: Item) -> (&'static str, &str) {
    match item {
        Item::Graph(id) => (dump.info(id).kind.name(), listing::short_name(dump.info(id))),
        Item::Event(id) => (dump.event(id).1.event.kind.name(), ""),
        Item::Document(id) => ("document", &dump.document(id).1.name),
    }
}

/// A new run has a new pid, and is the same all the same.
fn compile(origin: &Origin) -> (Option<Name>, Option<u32>) {
    (origin.compile_id.clone(), origin.rank)
}

impl Bookmark {
    pub fn of(dump: &Dump, item: Item) -> Self {
        let (file, origin) = match item {
            Item::Graph(id) => (dump.file_of(id), &dump.info(id).origin),
            Item::Event(id) => (dump.event(id).0, &dump.event(id).1.event.origin),
            Item::Document(id) => (dump.document(id).0, &dump.document(id).1.origin),
        };
        let (kind, name) = kind_and_name(dump, item);
        let mut mark = Self {
            group: file.group.clone(),
            compile: compile(origin),
            kind,
            name: name.into(),
            positions: (0, 0),
            node: None,
        };
        let before = mark.alike(dump).take_while(|(other, _)| *other != item);
        mark.positions = before.fold((0, 0), |(named, all), (_, same_name)| (named + usize::from(same_name), all + 1));
        mark
    }

    /// The items of the same file, compile and kind, and whether each has the same name.
    fn alike<'a>(&'a self, dump: &'a Dump) -> impl Iterator<Item = (Item, bool)> + 'a {
        let compiles = dump
            .compiles()
            .iter()
            .filter(|other| compile(&other.origin) == self.compile && dump.files()[other.file].group == self.group);
        compiles.flat_map(|compile| Item::of_compile(dump, compile)).filter_map(|item| {
            let (kind, name) = kind_and_name(dump, item);
            (kind == self.kind).then_some((item, name == self.name))
        })
    }

    pub fn find(&self, dump: &Dump) -> Option<Item> {
        let by_name = self.alike(dump).filter(|(_, same_name)| *same_name).nth(self.positions.0);
        by_name.or_else(|| self.alike(dump).nth(self.positions.1)).map(|(item, _)| item)
    }
}
