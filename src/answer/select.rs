//! Which graphs and which node the user means.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Answer, Gaps, NotFound, warning};
use crate::model::{Flaws, GraphId, GraphInfo, Kind, NodeId, Origin};
use crate::store::{Dump, Store};
use crate::text::{counted, nearest};

/// The graphs that `wanted` means, or all of them. [`NotFound`] if it means none.
pub fn graphs(dump: &Dump, wanted: Option<&str>) -> Result<Vec<GraphId>> {
    let Some(wanted) = wanted else { return Ok(dump.graph_ids().collect()) };
    if !wanted.is_empty() && wanted.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(vec![by_number(dump, wanted)?]);
    }
    let mut found = matching(dump, |info| wanted.split(':').all(|word| is_stage(info, word)));
    if found.is_empty() && Kind::from_name(wanted).is_none() {
        found = by_name(dump, wanted);
    }
    if found.is_empty() {
        bail!(NotFound(format!("no graph matches `{wanted}`{}", advice(dump, wanted))));
    }
    Ok(found)
}

fn by_number(dump: &Dump, digits: &str) -> Result<GraphId> {
    match digits.parse::<usize>() {
        Ok(number) if (1..=dump.graph_count()).contains(&number) => Ok(GraphId::new(number - 1)),
        _ => {
            let count = counted(dump.graph_count(), "graph");
            bail!(NotFound(format!("there is no graph {digits}: the input has {count}, numbered from 1")))
        }
    }
}

/// `wanted` is part of a name, perhaps after a compile id and a colon.
fn by_name(dump: &Dump, wanted: &str) -> Vec<GraphId> {
    let (compile, part) = wanted.split_once(':').filter(|(id, _)| id.contains('/')).unwrap_or(("", wanted));
    let part = part.to_lowercase();
    matching(dump, |info| (compile.is_empty() || is_stage(info, compile)) && info.name.to_lowercase().contains(&part))
}

fn matching(dump: &Dump, test: impl Fn(&GraphInfo) -> bool) -> Vec<GraphId> {
    dump.graph_ids().filter(|&id| test(dump.info(id))).collect()
}

fn is_stage(info: &GraphInfo, word: &str) -> bool {
    info.kind.name() == word || info.origin.compile_id.as_deref() == Some(Origin::without_attempt(word))
}

fn advice(dump: &Dump, wanted: &str) -> String {
    const MOST_COMPARED: usize = 10_000;
    let infos = dump.graph_ids().take(MOST_COMPARED).map(|id| dump.info(id));
    let words =
        infos.flat_map(|info| [info.kind.name(), &*info.name, info.origin.compile_id.as_deref().unwrap_or_default()]);
    let similar = nearest(wanted, words);
    if similar.is_empty() { "; `graphview list` shows them".to_owned() } else { similar }
}

/// The first graph that `wanted` means, or graph 1.
pub fn one_graph(dump: &Dump, wanted: Option<&str>) -> Result<Answer<GraphId>> {
    let ids = graphs(dump, wanted)?;
    let Some(&first) = ids.first() else { bail!(NotFound("the input has no graph".to_owned())) };
    let mut answer = Answer::from(first);
    if ids.len() > 1 {
        note_choice(&mut answer.gaps, dump, first, &counted(ids.len(), "graph"));
    }
    Ok(answer)
}

/// The first of `graphs` that has the node `name`, which may also be a parameter's path.
pub fn one_node(store: &Store, graphs: &[GraphId], name: &str) -> Result<Answer<(GraphId, NodeId)>> {
    /// How many further graphs are searched only to say that there was a choice.
    const FURTHER_GRAPHS: usize = 64;
    /// How many graphs are searched for a similar name.
    const SAMPLED_GRAPHS: usize = 8;
    let name = name.strip_prefix('%').unwrap_or(name);
    // Parameters' paths are inferred, which takes longer than a parse alone.
    let needs_inference = graphs.len() == 1 || name.contains('.');
    let mut flaws = Flaws::default();
    let mut find_in = |id: GraphId| -> Result<Option<NodeId>> {
        let graph = if needs_inference { store.graph(id)? } else { Arc::new(store.parse(id)?) };
        flaws.note(id, &graph.info);
        Ok(graph.find_by_label(name))
    };
    for (at, &id) in graphs.iter().enumerate() {
        let Some(node) = find_in(id)? else { continue };
        let mut answer = Answer::from((id, node));
        if graphs[at + 1..].iter().take(FURTHER_GRAPHS).any(|&other| matches!(find_in(other), Ok(Some(_)))) {
            note_choice(&mut answer.gaps, store, id, &format!("several that have `{name}`"));
        }
        return Ok(answer);
    }
    let sample: Vec<_> = graphs.iter().take(SAMPLED_GRAPHS).filter_map(|&id| store.graph(id).ok()).collect();
    let names = sample.iter().flat_map(|graph| graph.nodes()).map(|node| node.name.as_str());
    let scope = if let [id] = graphs { format!("graph {id}") } else { counted(graphs.len(), "graph") };
    let advice = warning(&flaws).map_or_else(|| nearest(name, names), |warning| format!("; {warning}"));
    bail!(NotFound(format!("no node `{name}` in {scope}{advice}")))
}

pub(super) fn note_choice(gaps: &mut Gaps, dump: &Dump, taken: GraphId, among: &str) {
    gaps.note(format!(
        "taking graph {taken} ({}), the first of {among}; --graph picks another",
        dump.info(taken).stage()
    ));
}
