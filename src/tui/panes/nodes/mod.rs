//! The nodes under their module headings, with their figures, and with the selected one's inputs and users marked.

mod figures;
mod search;

use std::sync::Arc;

use self::figures::Figures;
use super::{Hint, MOVE, Pane, Panel, QUIT, Seen, View, poll};
use crate::model::NodeId;
use crate::present::figure::NodeFigures;
use crate::present::node::{self, Columns, SUMMARY_BYTES};
use crate::present::outline::{self, OutlineRow};
use crate::present::{format_node, listing};
use crate::style::{Role, Styled};
use crate::text::{clip, grouped};
use crate::tui::action::Action;
use crate::tui::layout::Slot;
use crate::tui::list::List;
use crate::tui::questions::details;
use crate::tui::scene::{Request, Scene};
use crate::tui::selection::{GraphView, Jump, Outline};

const LONGEST_COPY: usize = 1 << 16;

#[derive(Default)]
pub struct Nodes {
    list: List,
    outline: Arc<Outline>,
    figures: Figures,
    subject: Seen<u64>,
}

impl Nodes {
    fn take_rows(&mut self, outline: &Arc<Outline>, selected: Option<NodeId>, scene: &Scene) {
        let is_other_graph = self.subject.has_changed_to(scene.selection.subject_version());
        let keeps_place = !is_other_graph || scene.selection.was_reloaded();
        let rows_above = if keeps_place { self.list.rows_above_selected() } else { 2 };
        self.outline = outline.clone();
        self.list.set_rows(outline.clone(), &scene.jobs);
        self.list.select(selected.map_or(0, |node| outline.row_of(node)));
        self.list.scroll_to_selected(rows_above);
    }

    /// A cursor that the user has moved leads the selection, and otherwise follows it.
    fn keep_in_step(&mut self, selected: Option<NodeId>, scene: &Scene) {
        let has_moved = self.list.take_moved().is_some();
        let under_cursor = self.list.selected().and_then(|row| self.outline.node_at(row));
        if has_moved {
            scene.request(Request::SelectNode(under_cursor));
        } else if let Some(node) = selected.filter(|_| selected != under_cursor) {
            self.list.select(self.outline.row_of(node));
        }
    }

    fn title(&self, shown: &GraphView, scene: &Scene) -> Styled {
        let mut title = Styled::new(Role::Title, "Nodes");
        match scene.selection.filter().filter(|_| shown.is_filtered()) {
            Some(filter) => {
                let [passing, all] = [shown.shown.node_count, shown.graph.nodes().len()].map(|n| grouped(n as u64));
                title.push(Role::Key, format!(" · {}", clip(&filter.text, 40)));
                title.push(Role::Plain, format!(" · {passing} of {all}"));
            }
            None => title.push(Role::Dim, format!(" · {}", clip(listing::short_name(&shown.graph.info), 32))),
        }
        if let Some(measure) = self.figures.sorted_by() {
            title.push(Role::Key, format!(" · by {}", measure.key));
        }
        if let Some(damage) = outline::damage(&shown.graph) {
            title.push(Role::Warning, format!(" · {damage}"));
        }
        title
    }

    fn rows(&self, shown: &GraphView, view: View<'_>) -> Vec<Styled> {
        let graph = &*self.outline.graph;
        let nodes: Vec<NodeId> = self.list.visible().filter_map(|row| self.outline.node_at(row)).collect();
        let figures = NodeFigures::fitting(self.figures.columns(), &nodes);
        let quarter = view.width / 4;
        let widths = Columns { name: shown.widths.name.min(quarter), value: shown.widths.value.min(quarter) };
        let row = |row: usize| match self.outline.rows[row] {
            OutlineRow::Heading(id) => view.mark(outline::heading(graph, id)),
            OutlineRow::Unparsed(index) => view.show(&outline::unparsed(&graph.unparsed[index as usize])),
            OutlineRow::Node(id) => {
                let mark = mark(shown, id);
                // The mark takes the place of the figures' indent.
                let cells = figures.of(id).skipping(mark.width());
                let line = node::row(graph, id, widths, view.width * 3 / 5, SUMMARY_BYTES + view.scrolled);
                mark.and(&cells).and(&view.show(&line))
            }
        };
        let heading = self.figures.has_columns().then(|| figures.heading().unwrap_or_default());
        heading.into_iter().chain(self.list.visible().map(row)).collect()
    }
}

fn mark(shown: &GraphView, id: NodeId) -> Styled {
    let reads = |reader: NodeId, read: NodeId| shown.graph.nodes()[reader].inputs().any(|input| input == read);
    match shown.selected {
        Some(selected) if selected == id => Styled::new(Role::Mark, "▶ "),
        Some(selected) if reads(selected, id) => Styled::new(Role::Input, "↑ "),
        Some(selected) if reads(id, selected) => Styled::new(Role::User, "↓ "),
        _ => Styled::new(Role::Plain, "  "),
    }
}

/// The data comes before the weights, since that is what one usually follows.
fn inputs(shown: &GraphView, id: NodeId) -> Vec<NodeId> {
    let nodes = shown.graph.nodes();
    let mut inputs: Vec<NodeId> = nodes[id].inputs().collect();
    inputs.sort_by_key(|&input| nodes[input].details().state.is_some());
    inputs
}

fn follow(shown: &GraphView, from: NodeId, noun: &'static str, nodes: &[NodeId], scene: &Scene) {
    if nodes.is_empty() {
        scene.say(format!("`{}` has no {noun}s", shown.graph.nodes()[from].name));
    } else {
        scene.request(Request::Go(Jump::among_nodes(&shown.workspace, noun, shown.id, nodes)));
    }
}

impl Pane for Nodes {
    fn slot(&self, scene: &Scene) -> Option<Slot> {
        scene.selection.graph().map(|_| Slot::Main)
    }

    fn update(&mut self, scene: &Scene, view: View<'_>) {
        let Some(shown) = scene.selection.graph() else {
            if !self.outline.rows.is_empty() {
                self.take_rows(&Arc::default(), None, scene);
                self.figures.clear();
            }
            return;
        };
        let has_new_rows = !Arc::ptr_eq(&self.outline, &shown.shown);
        if has_new_rows {
            self.take_rows(&shown.shown, shown.selected, scene);
        }
        if self.figures.update(shown, scene) || has_new_rows {
            self.figures.sort(&mut self.list, &self.outline, &scene.jobs);
        }
        poll(&mut self.list, scene);
        self.keep_in_step(shown.selected, scene);
        self.list.fit(view.height, usize::from(self.figures.has_columns()));
    }

    fn list(&mut self) -> Option<&mut List> {
        Some(&mut self.list)
    }

    fn handle_key(&mut self, action: Action, scene: &Scene) -> bool {
        let Some((shown, id)) = scene.selection.node() else { return false };
        match action {
            Action::Input => follow(shown, id, "input", &inputs(shown, id), scene),
            Action::User => follow(shown, id, "user", &Vec::from_iter(shown.graph.users(id)), scene),
            Action::Open => scene.request(details::of_node(shown, id, scene)),
            _ => return false,
        }
        true
    }

    fn handle_global_key(&mut self, action: Action, scene: &Scene, _: bool) -> bool {
        let (Action::Copy, Some((shown, id))) = (action, scene.selection.node()) else { return false };
        scene.request(Request::Copy(format_node::line(&shown.graph, id, LONGEST_COPY).text().to_owned()));
        true
    }

    fn draw(&self, scene: &Scene, view: View<'_>) -> Panel {
        let Some(shown) = scene.selection.graph() else { return Panel::default() };
        let mut panel = Panel { title: self.title(shown, scene), ..Panel::default() };
        if self.outline.rows.is_empty() {
            let note = if shown.is_filtered() {
                format!("  no node matches; {} searches all graphs", scene.key(Action::Find))
            } else {
                "  this graph has no nodes".to_owned()
            };
            panel.rows.push(Styled::new(Role::Dim, note));
            return panel;
        }
        panel.rows = self.rows(shown, view);
        panel.highlighted = self.list.highlighted();
        // The module's heading may have scrolled away. A wide screen shows the module below the source.
        let module = shown.selected.and_then(|id| shown.graph.nodes()[id].modules.last());
        if let Some(module) = module.filter(|_| scene.layout.content(Slot::BelowSource).is_empty()) {
            panel.corner = node::module(module, 0);
        }
        panel
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        &[
            MOVE,
            (&[Input, User], "input/user"),
            (&[Search], "search"),
            (&[Filter], "filter"),
            (&[Modules], "modules"),
            (&[PreviousGraph, NextGraph], "graph"),
            (&[NextPane], "pane"),
            (&[Open], "details"),
            (&[Trace], "trace"),
            (&[Diff], "diff"),
            (&[Log], "log"),
            (&[Edit], "edit"),
            QUIT,
        ]
    }
}

#[cfg(test)]
mod tests;
