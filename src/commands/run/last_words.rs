//! What `run` says when the program has ended.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

use crate::capture::Capture;
use crate::os::Process;
use crate::store::Dump;
use crate::text::counted;

const MOST_PROCESSES_NAMED: usize = 5;

/// What is missing from the capture, and why.
pub(super) fn of_capture(dump: &Dump, capture: &Capture, survivors: &[Process]) -> Vec<String> {
    let mut words: Vec<String> = dump.problems().collect();
    let faults = capture.faults();
    words.extend(faults.iter().map(|fault| format!("the capture may be incomplete: {fault}")));
    // An error or a cache hit explains by itself why its compile has no graph.
    let has_compile = dump.events().any(|id| dump.event(id).1.event.origin.compile_id.is_some());
    if dump.graph_count() == 0 && !has_compile {
        let may_still_come = !survivors.is_empty() && faults.is_empty();
        let cause = if may_still_come { "the program ended before its children".into() } else { capture.why_nothing() };
        words.push(format!("no graph was captured: {cause}"));
    }
    if !survivors.is_empty() {
        words.push(format!(
            "the program has left {} running; anything compiled from now on is missing here, and goes only to {}",
            name_processes(survivors),
            capture.keep().display()
        ));
    }
    words
}

/// `processes 12 (python), 13 (python) and 4 more`
fn name_processes(processes: &[Process]) -> String {
    let named = processes.iter().take(MOST_PROCESSES_NAMED).map(|process| format!("{} ({})", process.id, process.name));
    let named = named.collect::<Vec<_>>().join(", ");
    match processes.len() {
        1 => format!("process {named}"),
        ..=MOST_PROCESSES_NAMED => format!("processes {named}"),
        count => format!("processes {named} and {} more", count - MOST_PROCESSES_NAMED),
    }
}

#[derive(Deserialize)]
struct Coverage {
    probe: String,
    #[serde(default)]
    tested: Vec<String>,
    #[serde(default)]
    untested: Vec<String>,
}

/// What `probes` have found. Silence would pass for a clean result, so a probe that tested nothing is named.
pub(super) fn of_probes(dump: &Dump, probes: &[&str], file: Option<&Path>) -> Vec<String> {
    let coverage: Vec<Coverage> = dump.facts_of_kind("coverage").filter_map(|fact| fact.read().ok()).collect();
    let kinds: Vec<_> = dump.events().map(|id| dump.event(id).1.event.kind).filter(|kind| kind.is_finding()).collect();
    let verdict = |probe: &&str| {
        let own = || coverage.iter().filter(|coverage| coverage.probe == *probe);
        if own().all(|coverage| coverage.tested.is_empty()) {
            format!("--{probe} tested nothing")
        } else if own().any(|coverage| !coverage.untested.is_empty()) {
            format!("--{probe} found nothing, but could not test everything")
        } else {
            format!("--{probe} found nothing in what it tested")
        }
    };
    let mut words: Vec<String> = if kinds.is_empty() {
        probes.iter().map(verdict).collect()
    } else {
        let labels: Vec<&str> = BTreeSet::from_iter(&kinds).into_iter().map(|kind| kind.label()).collect();
        vec![format!("{} ({})", counted(kinds.len(), "finding"), labels.join(", "))]
    };
    let has_details = !kinds.is_empty() || !coverage.is_empty();
    if let Some((last, file)) = words.last_mut().zip(file).filter(|_| has_details) {
        let file = file.to_string_lossy();
        last.push_str(&format!("; see `graphview values {}`", shlex::try_quote(&file).unwrap_or_default()));
    }
    words
}
