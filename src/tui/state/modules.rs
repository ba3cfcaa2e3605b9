//! The module tree of the graph on screen.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::filter::Filter;
use super::{Cursor, State};
use crate::analysis::modules::ModuleRow;
use crate::answer::modules::{self, MeasuredRow, Modules};
use crate::model::Graph;
use crate::tui::jobs::Lane;
use crate::tui::layout::Pane;

#[derive(Default)]
pub struct ModulePane {
    pub cursor: Cursor,
    /// Absent until it has been worked out.
    pub tree: Option<Modules>,
    /// Positions in `rows`, without those in a folded module.
    visible: Vec<usize>,
    rows: Vec<MeasuredRow>,
    /// By path, which holds in other graphs too.
    folded: FxHashSet<String>,
    /// The graph that the tree is of, and how many graphs there were: its backward graph may come later.
    made_for: Option<(Arc<Graph>, usize)>,
}

impl ModulePane {
    pub fn len(&self) -> usize {
        self.visible.len()
    }

    pub fn row(&self, at: usize) -> Option<&ModuleRow> {
        self.visible.get(at).map(|&row| &self.rows[row].row)
    }

    pub fn measured_row(&self, at: usize) -> Option<&MeasuredRow> {
        self.visible.get(at).map(|&row| &self.rows[row])
    }

    pub fn is_folded(&self, row: &ModuleRow) -> bool {
        row.has_children && self.folded.contains(&row.path)
    }

    fn refold(&mut self) {
        let mut hidden_below = usize::MAX;
        let is_visible = |&at: &usize| {
            let row = &self.rows[at].row;
            if row.depth > hidden_below {
                return false;
            }
            hidden_below = if self.is_folded(row) { row.depth } else { usize::MAX };
            true
        };
        self.visible = (0..self.rows.len()).filter(is_visible).collect();
    }
}

impl State {
    pub(super) fn toggle_modules(&mut self) {
        if self.focus == Pane::Modules {
            (self.modules, self.focus) = (None, Pane::Main);
        } else if self.graph().is_some() {
            self.modules.get_or_insert_default();
            self.focus = Pane::Modules;
        } else {
            self.say("select a graph to see its modules");
        }
    }

    pub(super) fn settle_modules(&mut self) {
        let height = self.layout.rows(Pane::Modules).saturating_sub(1);
        let view = self.graph().map(|view| (view.store.clone(), view.id, view.graph.clone(), view.selected()));
        let (Some(pane), Some((store, id, graph, selected))) = (&mut self.modules, view) else {
            if self.modules.take().is_some() {
                self.lay_out();
            }
            return;
        };
        pane.cursor.keep_visible(height, pane.visible.len());
        let graphs = store.compile_of(id).graphs.len();
        if pane.made_for.as_ref().is_some_and(|made_for| Arc::ptr_eq(&made_for.0, &graph) && made_for.1 == graphs) {
            return;
        }
        pane.made_for = Some((graph.clone(), graphs));
        let work = move |_: &_| {
            let tree = modules::of(&store, id, &Default::default())?.value;
            let rows = tree.rows(&Default::default());
            let own = selected.and_then(|node| tree.tree.paths.find(graph.nodes()[node].module_path()));
            anyhow::Ok((own.and_then(|own| rows.iter().position(|row| row.row.modules.contains(&own))), rows, tree))
        };
        self.spawn(Lane::Modules, work, |state, made| match (made, &mut state.modules) {
            (Ok((own, rows, tree)), Some(pane)) => {
                (pane.rows, pane.tree) = (rows, Some(tree));
                pane.refold();
                pane.cursor.at = pane.visible.partition_point(|&row| row <= own.unwrap_or(0)).saturating_sub(1);
            }
            (Ok(_), None) => {}
            (Err(error), _) => state.warn(format!("{error:#}")),
        });
    }

    pub(super) fn step_modules(&mut self, rows: isize) {
        if let Some(pane) = &mut self.modules {
            pane.cursor.step(rows, pane.visible.len(), |_| true);
        }
    }

    /// On a row that is folded already, or cannot be, folding goes to the parent.
    pub(super) fn fold_module(&mut self, fold: bool) {
        let Some(pane) = &mut self.modules else { return };
        let Some(row) = pane.row(pane.cursor.at) else { return };
        let (path, depth) = (row.path.clone(), row.depth);
        if !fold {
            pane.folded.remove(&path);
        } else if !row.has_children || !pane.folded.insert(path) {
            pane.cursor.at =
                (0..pane.cursor.at).rfind(|&at| pane.row(at).is_some_and(|above| above.depth < depth)).unwrap_or(0);
        }
        pane.refold();
    }

    pub(super) fn filter_by_module(&mut self) {
        let Some(row) = self.modules.as_ref().and_then(|pane| pane.row(pane.cursor.at)) else { return };
        self.set_filter((row.depth > 0).then(|| Filter::of_module(row)));
        self.focus = Pane::Main;
    }
}
