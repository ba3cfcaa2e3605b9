//! Keys that ask about the graph, and get a list of results that lead to nodes.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::jumps::Target;
use super::{Overlay, State};
use crate::compile::Workspace as Store;
use crate::model::GraphId;
use crate::model::NodeId;
use crate::present::node::{self, Columns, SUMMARY_BYTES};
use crate::present::{matches, picture, saved, source_diff};
use crate::query::Query;
use crate::style::{Role, Styled};
use crate::text::counted;
use crate::tui::jobs::{Lane, Ticket};

/// More results than anyone would page through.
const MOST_MATCHES: usize = 10_000;

fn match_rows(store: &Store, query: &Query, id: GraphId) -> Result<Vec<(Styled, Option<Target>)>> {
    let graph = if query.needs_inference() { store.graph(id)? } else { Arc::new(store.parse(id)?) };
    let found = crate::answer::find::in_graph(store, query, id, &graph)?.value;
    let columns = Columns::fitting(found.iter().map(|&node| &graph.nodes()[node]), Columns { name: 24, value: 20 });
    let row = |&node: &NodeId| {
        let place = graph.nodes()[node].frame().map(|frame| frame.short_place()).unwrap_or_default();
        let line = Styled::new(Role::Place, format!("  {place}  ")).padded(16).and(&node::row(
            &graph,
            node,
            columns,
            40,
            SUMMARY_BYTES,
        ));
        let module = graph.nodes()[node].modules.last().map(|call| node::module(call, 0)).unwrap_or_default();
        (line.with(Role::Plain, "  ").and(&module), Some((id, node)))
    };
    let heading = (!found.is_empty()).then(|| (matches::graph_title(id, &graph.info), None));
    Ok(heading.into_iter().chain(found.iter().take(MOST_MATCHES + 1).map(row)).collect())
}

impl State {
    /// Shows the overlay that `work` makes. Meanwhile the footer says `doing`, and the work can be stopped.
    pub(super) fn answer(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&Ticket) -> Result<Overlay> + Send + 'static,
    ) {
        self.question = Some(doing);
        self.spawn(Lane::Question, work, |state, overlay| {
            state.question = None;
            match overlay {
                Ok(overlay) => state.push_overlay(overlay),
                Err(error) => state.say(format!("{error:#}")),
            }
        });
    }

    pub(super) fn find_everywhere(&mut self, text: &str) -> Result<()> {
        let (query, text, store) = (Query::parse(text)?, text.trim().to_owned(), self.store.clone());
        self.answer("searching all graphs", move |ticket| {
            let mut rows = Vec::new();
            let searched = store.for_each(
                &crate::answer::select::graphs(&store, None)?,
                |id| match_rows(&store, &query, id),
                |_, found| {
                    rows.extend(found);
                    if rows.len() > MOST_MATCHES || ticket.is_stale() { bail!("enough") } else { Ok(()) }
                },
            );
            let count = counted(rows.iter().filter(|(_, target)| target.is_some()).count(), "match");
            let title = match searched {
                Err(_) if rows.len() > MOST_MATCHES => format!("{text} · the first {count}"),
                Err(error) => return Err(error),
                Ok(()) if rows.is_empty() => bail!("no node of any graph matches `{text}`"),
                Ok(()) => format!("{text} · {count}"),
            };
            Ok(Overlay::results(Styled::new(Role::Title, title), store, rows))
        });
        Ok(())
    }

    pub(super) fn show_saved(&mut self) {
        let Some((store, id)) = self.graph().map(|view| (view.store.clone(), view.id)) else {
            return self.say("select a graph");
        };
        self.answer("adding up what is saved", move |_| {
            let found = crate::answer::saved::of(&store, id)?;
            let lines = saved::rows(&found, |_, frame| frame.short_place().into());
            let targets = std::iter::once(None).chain(found.tensors.iter().map(|tensor| tensor.site));
            let title = Styled::new(Role::Title, "Saved for backward · ").and(&saved::summary(&found));
            Ok(Overlay::results(title, store, Vec::from_iter(lines.into_iter().zip(targets))))
        });
    }

    pub(super) fn show_picture(&mut self) {
        let Some((graph, id)) = self.graph().and_then(|view| Some((view.graph.clone(), view.selected()?))) else {
            return self.say("select a node to draw");
        };
        let room = self.layout.inside(self.layout.body);
        self.answer("drawing", move |_| {
            Ok(Overlay::text(
                Styled::new(Role::Title, "Data flow"),
                picture::picture(&graph, id, room.width.into(), room.height.into()),
            ))
        });
    }

    pub(super) fn show_source_diff(&mut self) {
        let Some(resolved) = self.listing().map(|listing| listing.resolved) else {
            return self.say("there is no source here");
        };
        let (then, now) = match (&resolved.embedded, &resolved.on_disk) {
            (Some(then), Some(now)) => (then.clone(), now.clone()),
            (None, _) => return self.say("the dump does not embed this file; `run` and `convert --embed-source` do"),
            (_, None) => return self.say("the file is not on this machine, so there is nothing to compare with"),
        };
        let title =
            Styled::new(Role::Title, format!("{} · since the dump", crate::text::file_name(&resolved.recorded)));
        self.answer("comparing", move |_| {
            let lines = Some(source_diff::lines(&then, &now)).filter(|lines| !lines.is_empty());
            Ok(Overlay::text(title, lines.context("the file has not changed since the dump")?))
        });
    }
}
