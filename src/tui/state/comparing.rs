//! Two graphs side by side: the one on screen and another, or itself before a reload.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::jumps::Target;
use super::overlay::Rows;
use super::{Overlay, State};
use crate::analysis::diff::{self, Diff, Status};
use crate::compile::Workspace as Store;
use crate::model::GraphId;
use crate::model::{Graph, NodeId};
use crate::present::diff::{Comparison, counts, sign};
use crate::present::node::{self, Columns, SUMMARY_BYTES};
use crate::present::{listing, matches};
use crate::style::{Role, Styled};
use crate::text::counted;

/// Unchanged nodes on each side of a change.
const AROUND: usize = 2;

enum Line {
    Names,
    /// A position in [`Diff::rows`].
    Pair(usize),
    /// What changed in the pair above, and where that is.
    Change(usize),
    Skipped(usize),
}

struct Side {
    /// Absent for a graph that the inputs no longer have.
    id: Option<GraphId>,
    name: Styled,
    graph: Arc<Graph>,
}

struct SideBySide {
    old: Side,
    new: Side,
    diff: Diff,
    columns: Columns,
    lines: Vec<Line>,
}

impl Side {
    fn of(store: &Store, id: GraphId) -> Result<Self> {
        let name =
            matches::graph_title(id, store.info(id)).with(Role::Dim, format!(" {}", store.file_of(id).label.name));
        Ok(Self { id: Some(id), name, graph: store.graph(id)? })
    }
}

impl SideBySide {
    fn overlay(store: Store, old: Side, new: Side) -> Result<Overlay> {
        let diff = diff::diff(&old.graph, &new.graph);
        ensure!(diff.differences().next().is_some(), "the two graphs have the same structure");
        let differs = |at: usize| diff.rows[at].status() != Status::Same;
        let mut lines = vec![Line::Names];
        for at in 0..diff.rows.len() {
            let is_near_change = (at.saturating_sub(AROUND)..diff.rows.len().min(at + AROUND + 1)).any(differs);
            match lines.last_mut() {
                _ if is_near_change => {
                    lines.extend([Line::Pair(at)].into_iter().chain(differs(at).then_some(Line::Change(at))))
                }
                Some(Line::Skipped(count)) => *count += 1,
                _ => lines.push(Line::Skipped(1)),
            }
        }
        let columns = Columns::fitting(new.graph.nodes().iter(), Columns { name: 14, value: 0 });
        let rows = Self { old, new, diff, columns, lines };
        let title = Styled::new(Role::Title, "Diff · ").and(&counts(rows.comparison().counts()));
        Ok(Overlay { is_large: true, ..Overlay::results(title, store, rows) })
    }

    fn comparison(&self) -> Comparison<'_> {
        Comparison { old: &self.old.graph, new: &self.new.graph, diff: &self.diff }
    }

    fn half(&self, side: &Side, node: Option<NodeId>, status: Status) -> Styled {
        let row = |id: NodeId| node::row(&side.graph, id, self.columns, 28, SUMMARY_BYTES);
        node.map(|id| sign(status).with(Role::Plain, " ").and(&row(id))).unwrap_or_default()
    }
}

impl Rows for SideBySide {
    fn len(&self) -> usize {
        self.lines.len()
    }

    fn line(&self, row: usize, width: usize) -> Styled {
        let both =
            |left: Styled, right: &Styled| left.fitted(width.saturating_sub(2) / 2).with(Role::Border, "│ ").and(right);
        match self.lines[row] {
            Line::Names => both(self.old.name.clone(), &self.new.name),
            Line::Skipped(count) => Styled::new(Role::Dim, format!("  ⋮ {} the same", counted(count, "node"))),
            Line::Pair(at) => {
                let pair = &self.diff.rows[at];
                both(self.half(&self.old, pair.left, pair.status()), &self.half(&self.new, pair.right, pair.status()))
            }
            Line::Change(at) => {
                let pair = &self.diff.rows[at];
                let node = diff::fold::subject(pair, &self.old.graph, &self.new.graph);
                let place = node
                    .and_then(|node| node.frame())
                    .map(|frame| format!("{} ", frame.short_place()))
                    .unwrap_or_default();
                let module = node
                    .and_then(|node| node.modules.last())
                    .map(|module| node::module(module, 0).with(Role::Plain, " "))
                    .unwrap_or_default();
                Styled::new(Role::Dim, "  └ ")
                    .with(Role::Place, place)
                    .and(&module)
                    .and(&self.comparison().describe(pair))
            }
        }
    }

    fn target(&self, row: usize) -> Option<Target> {
        let Line::Pair(at) = self.lines[row] else { return None };
        let pair = Some(&self.diff.rows[at]).filter(|pair| pair.status() != Status::Same)?;
        self.new.id.zip(pair.right).or(self.old.id.zip(pair.left))
    }
}

/// The other graphs, the likeliest to be compared with `id` first.
fn partners(store: &Store, id: GraphId) -> Vec<(Styled, Option<Target>)> {
    let own = store.info(id);
    let mut others: Vec<GraphId> = store.graph_ids().filter(|&other| other != id).collect();
    others.sort_by_cached_key(|&other| {
        let info = store.info(other);
        let stage = (info.kind != own.kind, info.parent_back.is_some() != own.parent_back.is_some());
        (
            stage,
            info.origin.compile_id != own.origin.compile_id,
            info.origin.rank != own.origin.rank,
            other.index().abs_diff(id.index()),
        )
    });
    let row = |other: GraphId| {
        let name = format!("  {}  {}", listing::short_name(store.info(other)), store.place_of(other));
        (matches::graph_title(other, store.info(other)).with(Role::Dim, name), Some((other, Default::default())))
    };
    others.into_iter().map(row).collect()
}

impl State {
    pub(super) fn choose_partner(&mut self) {
        let Some((store, id)) = self.graph().map(|view| (view.store.clone(), view.id)) else {
            return self.say("select a graph to compare");
        };
        self.answer("listing the graphs", move |_| {
            ensure!(store.graph_count() > 1, "there is no other graph; `graphview A B` opens two runs together");
            let title = Styled::new(Role::Title, format!("Compare graph {id} with"));
            let on_choice = move |state: &mut Self, store: Store, (other, _): Target| {
                let sides =
                    move |store: &Store| anyhow::Ok((Side::of(store, id.min(other))?, Side::of(store, id.max(other))?));
                state.answer("comparing", move |_| {
                    sides(&store).and_then(|(old, new)| SideBySide::overlay(store, old, new))
                });
            };
            Ok(Overlay {
                on_choice: Some(Box::new(on_choice)),
                ..Overlay::results(title, store.clone(), partners(&store, id))
            })
        });
    }

    pub(super) fn show_reload_diff(&mut self) {
        let Some((store, id, graph)) =
            self.graph().and_then(|view| Some((view.store.clone(), view.id, view.before.clone()?)))
        else {
            return self.say("this graph has not been reloaded while it was on screen");
        };
        let old = Side { id: None, name: Styled::new(Role::Title, "before the reload"), graph };
        self.answer("comparing", move |_| Side::of(&store, id).and_then(|new| SideBySide::overlay(store, old, new)));
    }
}
