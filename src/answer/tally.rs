//! The matches of a query, counted by line, module or operator.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::find::Matches;
use crate::measure::{Amount, Figure, Measure, Measured, largest_first};
use crate::model::{GraphId, Node, NodeId, Op};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum By {
    Line,
    Module,
    Op,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum GroupKey {
    Line { file: Option<Arc<str>>, line: Option<u32> },
    Module { module: Option<Arc<str>> },
    Op { op: Option<Arc<str>> },
}

impl GroupKey {
    fn of(by: By, node: &Node) -> Self {
        match by {
            By::Line => Self::Line {
                file: node.frame().map(|frame| frame.file.clone()),
                line: node.frame().map(|frame| frame.line),
            },
            By::Module => Self::Module { module: node.modules.last().map(|module| module.path.clone()) },
            By::Op if node.is_call() => Self::Op { op: node.target.clone() },
            By::Op => Self::Op { op: node.op.map(Op::name).map(Arc::from) },
        }
    }
}

pub struct Group {
    pub key: GroupKey,
    pub count: u64,
    /// One for each of the tally's measures.
    pub figures: Vec<Figure>,
    /// The first match, which shows what the key stands for.
    pub first: (GraphId, Node),
}

#[derive(Default)]
pub struct Tally {
    measures: Vec<&'static Measure>,
    groups: FxHashMap<GroupKey, Group>,
}

impl Tally {
    /// `columns` are of the graph of the `matches`, and of the same measures in each tally that is added to another.
    pub fn of(by: By, matches: &Matches, columns: &[Measured]) -> Self {
        let mut members: FxHashMap<GroupKey, Vec<NodeId>> = FxHashMap::default();
        for &id in &matches.nodes {
            members.entry(GroupKey::of(by, &matches.graph.nodes()[id])).or_default().push(id);
        }
        let group = |(key, nodes): (GroupKey, Vec<NodeId>)| {
            let figure = |column: &Measured| match column.gap() {
                // Other graphs may have the measure, and their sum must not pass for that of all.
                Some(gap) if !gap.is_usual() => Figure::of(Amount::Unknown),
                _ => column.of_nodes(&nodes),
            };
            let first = (matches.id, matches.graph.nodes()[nodes[0]].clone());
            (
                key.clone(),
                Group { key, count: nodes.len() as u64, figures: columns.iter().map(figure).collect(), first },
            )
        };
        let measures = columns.iter().map(|column| column.measure).collect();
        Self { measures, groups: members.into_iter().map(group).collect() }
    }

    pub fn add(&mut self, other: Self) {
        for (key, more) in other.groups {
            let Some(group) = self.groups.get_mut(&key) else {
                self.groups.insert(key, more);
                continue;
            };
            group.count += more.count;
            for ((figure, more), measure) in group.figures.iter_mut().zip(&more.figures).zip(&other.measures) {
                figure.merge(measure.rollup, more);
            }
        }
        self.measures = other.measures;
    }

    /// The largest first: by `sort`, and then by count.
    pub fn groups(self, sort: Option<&Measure>) -> Vec<Group> {
        let sorting = self.measures.iter().position(|&measure| Some(measure) == sort);
        let mut groups: Vec<Group> = self.groups.into_values().collect();
        groups.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.key.cmp(&b.key)));
        if let Some(at) = sorting {
            groups.sort_by(|a, b| largest_first(self.measures[at].rollup, &a.figures[at], &b.figures[at]));
        }
        groups
    }
}
