//! Measured time: that of a profiler's trace, or else that of a TorchScript profile.

use anyhow::Result;

use super::{Amount, Column, Measure, Sample, Subject, Unit, View, profile};
use crate::compile::timing::{Spent, placed_nodes};
use crate::model::Gap;

pub static MEASURE: Measure = Measure {
    field: Some("us"),
    shown_in: &[View::Nodes, View::Modules, View::Source],
    ..Measure::new("time", "measured time, summed over the trace", Unit::Microseconds, compute)
};

fn microseconds(nanoseconds: u64) -> Amount {
    Amount::Real(nanoseconds as f64 / 1e3)
}

fn compute(subject: &Subject<'_>) -> Result<Column> {
    let workspace = subject.compiled.workspace;
    if !workspace.profile.is_empty() {
        return Ok(profile::column(subject, |line| microseconds(line.nanoseconds)));
    }
    if workspace.recordings()?.is_empty() {
        return Ok(Column::missing(Gap::NoTime));
    }
    let timing = workspace.timing()?;
    let runs = timing.graphs.iter().filter(|graph| workspace.is_run_of(graph, subject.id));
    let mut samples = Vec::new();
    for call in runs.flat_map(|graph| &graph.calls) {
        samples.extend(sample(subject, call)?);
    }
    Ok(match samples.is_empty() {
        true if timing.graphs.is_empty() && !timing.refused.is_empty() => Column::missing(Gap::TraceOfOtherProgram),
        true => Column::missing(Gap::NotTimed),
        false => Column::listed(samples),
    })
}

fn sample(subject: &Subject<'_>, call: &Spent) -> Result<Option<Sample>> {
    let Some(site) = &call.site else { return Ok(None) };
    let sample = |nodes, certainty| Sample { certainty, ..Sample::new(microseconds(call.ns), nodes) };
    if subject.view != View::Nodes {
        let graph = subject.compiled.workspace.graph(site.graph)?;
        let nodes = placed_nodes(&graph, &site.nodes);
        return Ok(Some(Sample {
            elsewhere: (site.graph != subject.id).then_some(graph),
            ..sample(nodes, site.certainty)
        }));
    }
    if site.graph == subject.id {
        return Ok(Some(sample(site.nodes.clone(), site.certainty)));
    }
    let lineage = subject.compiled.lineage(subject.id)?;
    if !lineage.graphs.contains(&site.graph) {
        return Ok(None);
    }
    let mut found = lineage.family.follow(lineage.stage_of(site.graph), &site.nodes).at(lineage.stage_of(subject.id));
    found.nodes.retain(|&node| subject.graph.nodes()[node].is_call());
    found.nodes.sort_unstable();
    found.nodes.dedup();
    Ok((!found.nodes.is_empty()).then(|| sample(found.nodes, found.certainty.and(site.certainty))))
}
