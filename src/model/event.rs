//! What happened around the graphs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Frame, Name, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EventKind {
    Recompile,
    GraphBreak,
    CacheHit,
    Error,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recompile => "recompile",
            Self::GraphBreak => "graph_break",
            Self::CacheHit => "cache_hit",
            Self::Error => "error",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Recompile, Self::GraphBreak, Self::CacheHit, Self::Error].into_iter().find(|kind| kind.name() == name)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::GraphBreak => "graph break",
            Self::CacheHit => "cache hit",
            Self::Recompile | Self::Error => self.name(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    pub origin: Origin,
    /// One line.
    pub reason: Option<Arc<str>>,
    /// Where in the user's source.
    pub place: Option<Frame>,
    /// The node that crashed, where the dump states it: the graph's position in its file, and the node's name.
    pub node: Option<(usize, Name)>,
    /// Where the compiled function starts, if the message says so.
    pub function: Option<Frame>,
    /// Of a recompile, with the telling one first.
    pub guards: Vec<FailedGuard>,
}

impl Event {
    pub fn new(kind: EventKind) -> Self {
        let origin = Origin::default();
        Self { kind, origin, reason: None, place: None, node: None, function: None, guards: Vec::new() }
    }
}

/// Why an earlier compile could not serve a call.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedGuard {
    /// Of that earlier compile.
    pub compile_id: Option<Name>,
    pub text: Arc<str>,
    /// The line that added the guard.
    pub place: Option<Frame>,
}

/// Which node each line of the generated code `<eval_with_key>.N` runs.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedCode {
    pub key: Name,
    /// The graph's position in its file.
    pub graph: usize,
    pub lines: BTreeMap<u32, Name>,
}
