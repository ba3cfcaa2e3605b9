//! How much memory a step holds, and who holds it at the peak.

pub mod failure;
pub mod groups;
pub mod notes;

use std::sync::Arc;

use anyhow::{Result, bail};

use self::failure::Failure;
use super::NotFound;
use crate::compile::Workspace;
use crate::compile::step::{Scope, Step, StepSymbol};
use crate::model::{GraphId, Name};

const HOW_TO_GET_SHAPES: &str = "`graphview run -- python train.py` records them, and so does \
    TORCH_LOGS=graph_code,aot_graphs,post_grad_graphs,output_code";

pub struct Memory {
    pub step: Arc<Step>,
    /// The allocation at which the program ran out of memory.
    pub failure: Option<Failure>,
    /// The highest peak of the profiled steps.
    pub measured_peak_bytes: Option<u64>,
    /// What the figures rest on, and what they leave out. Each is a sentence.
    pub notes: Vec<String>,
}

/// Of the compiles of `graphs`, or else of the whole step. `sizes` replace the recorded values of those symbols.
pub fn of(workspace: &Workspace, graphs: Option<Vec<GraphId>>, sizes: &[(Name, i64)]) -> Result<Memory> {
    let error = failure::last(workspace)?;
    let scope = match (graphs, error.as_ref().and_then(|error| error.compile)) {
        (Some(graphs), _) => Scope::Only(graphs),
        (None, Some(compile)) => Scope::Around(compile),
        (None, None) => Scope::Whole,
    };
    let step = workspace.step(&scope, sizes)?.map(Arc::new);
    check_asked_sizes(step.as_deref(), sizes)?;
    explained(workspace, step, error.as_ref().filter(|_| sizes.is_empty()))
}

fn explained(workspace: &Workspace, step: Option<Arc<Step>>, error: Option<&failure::Error>) -> Result<Memory> {
    let Some(step) = step else {
        bail!(NotFound(format!("the input has no graph and no generated code; {HOW_TO_GET_SHAPES}")));
    };
    check_sizes(&step)?;
    let failure = error.and_then(|error| error.in_step(&step));
    let mut notes = notes::of(workspace, &step);
    notes.extend(error.and_then(|error| notes::of_error(workspace, &step, error, failure.as_ref())));
    Ok(Memory { step, failure, measured_peak_bytes: None, notes })
}

fn check_asked_sizes(step: Option<&Step>, sizes: &[(Name, i64)]) -> Result<()> {
    let Some(step) = step else { return Ok(()) };
    let Some((name, _)) = sizes.iter().find(|(name, _)| step.symbols.iter().all(|symbol| symbol.name != name)) else {
        return Ok(());
    };
    if step.symbols.is_empty() {
        bail!(
            "--size {name}: the step was compiled for fixed sizes; torch._dynamo.mark_dynamic(x, 0) makes one dynamic"
        );
    }
    bail!("--size {name}: the step has no such size; it has {}", names(step.symbols.iter()));
}

fn check_sizes(step: &Step) -> Result<()> {
    let lacking: Vec<&StepSymbol> = step.symbols.iter().filter(|symbol| symbol.lacks_its_value()).collect();
    if let Some(first) = lacking.first() {
        bail!(NotFound(format!(
            "the input does not record the value of {}; give one with --size {}=N, or add `dynamic` to TORCH_LOGS",
            names(lacking.iter().copied()),
            first.name,
        )));
    }
    if !step.has_sizes() {
        bail!(NotFound(format!("the graphs state no dtypes and shapes, so no size is known; {HOW_TO_GET_SHAPES}")));
    }
    Ok(())
}

fn names<'a>(symbols: impl Iterator<Item = &'a StepSymbol>) -> String {
    let mut names: Vec<&str> = symbols.map(|symbol| symbol.name.as_str()).collect();
    names.dedup();
    names.join(", ")
}

impl Memory {
    /// Whether the peak comes from generated code, and not from a graph.
    pub fn is_from_generated_code(&self) -> bool {
        self.step.at(self.step.timeline.peak).pass.document.is_some()
    }
}
