//! What is known of a graph without reading its nodes.

use std::sync::Arc;

use super::Name;

/// In the order of a compile's stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Dynamo,
    PreGrad,
    Joint,
    Forward,
    Backward,
    PostGrad,
    Export,
    #[default]
    Fx,
    TorchScript,
    Onnx,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Dynamo,
        Self::PreGrad,
        Self::Joint,
        Self::Forward,
        Self::Backward,
        Self::PostGrad,
        Self::Export,
        Self::Fx,
        Self::TorchScript,
        Self::Onnx,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Dynamo => "dynamo",
            Self::PreGrad => "pre_grad",
            Self::Joint => "joint",
            Self::Forward => "forward",
            Self::Backward => "backward",
            Self::PostGrad => "post_grad",
            Self::Export => "export",
            Self::Fx => "fx",
            Self::TorchScript => "torchscript",
            Self::Onnx => "onnx",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The stage that torch's own name for a graph stands for.
    pub fn from_title(title: &str) -> Self {
        const STAGES: [(&str, Kind); 10] = [
            ("compiled fn", Kind::Dynamo),
            ("dynamo", Kind::Dynamo),
            ("pre grad", Kind::PreGrad),
            ("post grad", Kind::PostGrad),
            ("joint graph", Kind::Joint),
            ("forward graph", Kind::Forward),
            ("inference graph", Kind::Forward),
            ("backward graph", Kind::Backward),
            ("exportedprogram", Kind::Export),
            ("exported program", Kind::Export),
        ];
        let words = title.to_ascii_lowercase().replace('_', " ");
        STAGES.iter().find(|(stage, _)| words.contains(stage)).map_or(Self::Fx, |(_, kind)| *kind)
    }
}

/// Which compile of which process something comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// `0/1`, without the attempt: a restart after a graph break is the same compile.
    pub compile_id: Option<Name>,
    pub rank: Option<u32>,
    /// Keeps apart processes that have no rank.
    pub pid: Option<u32>,
}

impl Origin {
    pub fn without_attempt(compile_id: &str) -> &str {
        match compile_id.rsplit_once('_') {
            Some((id, attempt)) if id.contains('/') && attempt.bytes().all(|b| b.is_ascii_digit()) => id,
            _ => compile_id,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GraphInfo {
    pub name: Arc<str>,
    pub kind: Kind,
    pub origin: Origin,
    /// For a subgraph, how many graphs before it its parent stands.
    pub parent_back: Option<usize>,
    /// False if the graph is cut off at either end, or damaged.
    pub complete: bool,
    /// It has both ends, but reads a name that it never defines, or defines one twice.
    pub damaged: bool,
}

impl GraphInfo {
    /// A graph that is cut off lacks names as a matter of course, and stays as it is.
    pub fn mark_damaged(&mut self) {
        self.damaged |= self.complete;
        self.complete = false;
    }
}
