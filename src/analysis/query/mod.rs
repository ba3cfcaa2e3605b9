//! Queries: words that must all hold of a node. [`words::WORDS`] lists them.

mod cast;
mod complete;
mod effects;
mod glob;
mod place;
mod split;
mod tensor;
mod text;
mod words;

use std::sync::OnceLock;

use anyhow::{Context, Result};

pub use self::complete::complete;
pub use self::words::help;
use crate::model::{Graph, Node, NodeId};

/// What a query must be given, beyond the nodes themselves, to answer truly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Modules and parameter paths, which for most dumps are inferred.
    Modules,
    /// The nodes that are saved for backward.
    Saved,
    /// Dtypes and shapes, which some dumps do not state.
    Types,
}

type Holds = dyn Fn(&Matcher<'_>, NodeId) -> bool + Send + Sync;

/// What one word asks of a node.
struct Test {
    holds: Box<Holds>,
    need: Option<Need>,
}

impl Test {
    fn new(holds: impl Fn(&Matcher<'_>, NodeId) -> bool + Send + Sync + 'static) -> Self {
        Self { holds: Box::new(holds), need: None }
    }

    fn of_node(holds: impl Fn(&Node) -> bool + Send + Sync + 'static) -> Self {
        Self::new(move |matcher, id| holds(&matcher.graph.nodes()[id]))
    }

    fn needing(self, need: Need) -> Self {
        Self { need: Some(need), ..self }
    }

    fn negated(self) -> Self {
        let Self { holds, need } = self;
        Self { need, ..Self::new(move |matcher, id| !holds(matcher, id)) }
    }
}

/// The empty query matches every node.
#[derive(Default)]
pub struct Query(Vec<Test>);

impl Query {
    /// Printed with `{:#}`, the error is one line that names the word at fault.
    pub fn parse(input: &str) -> Result<Self> {
        let test = |term: split::Term<'_>| {
            let test = words::test(&term).with_context(|| format!("in `{}`", term.typed))?;
            Ok(if term.negated { test.negated() } else { test })
        };
        split::terms(input).map(test).collect::<Result<_>>().map(Self)
    }

    /// The nodes that a source line made: `model.py:14`.
    pub fn of_place(place: &str) -> Result<Self> {
        Ok(Self(vec![place::file(place)?]))
    }

    /// The nodes of a module and of those inside it, as for `module:`.
    pub fn of_module(path: &str) -> Result<Self> {
        Ok(Self(vec![place::module(path)?]))
    }

    pub fn needs(&self, need: Need) -> bool {
        self.0.iter().any(|test| test.need == Some(need))
    }

    /// `saved` are the graph's nodes that are saved for backward, in order. Only [`Need::Saved`] reads them.
    pub fn on<'a>(&'a self, graph: &'a Graph, saved: &'a [NodeId]) -> Matcher<'a> {
        Matcher { query: self, graph, saved, live: OnceLock::new() }
    }
}

/// A query applied to one graph.
pub struct Matcher<'a> {
    query: &'a Query,
    graph: &'a Graph,
    saved: &'a [NodeId],
    /// For each node, whether anything needs it. Worked out when a word first asks.
    live: OnceLock<Vec<bool>>,
}

impl Matcher<'_> {
    pub fn matches(&self, id: NodeId) -> bool {
        self.query.0.iter().all(|test| (test.holds)(self, id))
    }

    /// In order.
    pub fn all(&self) -> Vec<NodeId> {
        (0..self.graph.nodes().len()).filter(|&id| self.matches(id)).collect()
    }
}
