//! The matches of a query in groups, as a table and as JSON.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::table::Table;
use super::{figure, node, source};
use crate::answer::tally::{By, Group, GroupKey};
use crate::measure::{Amount, Measure};
use crate::model::{Frame, GraphId, ModuleCall};
use crate::style::{Role, Styled};
use crate::text::grouped;

/// `measures` are those of the groups' figures.
pub fn table(
    by: By,
    measures: &[&Measure],
    groups: &[Group],
    display_place: impl Fn(GraphId, &Frame) -> Arc<str>,
) -> Vec<Styled> {
    // As wide as `1023.9 MiB`, so that the tables of two runs line up.
    let headings: Vec<String> = measures.iter().map(|measure| format!("{:>10}", measure.key)).collect();
    let mut table = Table::default().figures(["nodes"]).figures(headings.iter().map(String::as_str)).text(by.into());
    for group in groups {
        let figures = measures.iter().zip(&group.figures);
        let mut cells = vec![Styled::new(Role::Number, grouped(group.count))];
        cells.extend(figures.map(|(measure, figure)| Styled::new(Role::Tensor, figure::cell(measure, figure))));
        cells.push(label(group, &display_place).unwrap_or_else(|| Styled::new(Role::Dim, "(not known)")));
        table.push(cells);
    }
    table.lines()
}

fn label(group: &Group, display_place: impl Fn(GraphId, &Frame) -> Arc<str>) -> Option<Styled> {
    let (graph, first) = &group.first;
    match &group.key {
        GroupKey::Line { .. } => first.frame().map(|frame| source::frame_line(frame, &display_place(*graph, frame))),
        GroupKey::Module { .. } => {
            first.modules.last().map(|call| node::module(&ModuleCall { call: 0, ..call.clone() }, 0))
        }
        GroupKey::Op { op } => op.as_deref().map(|op| Styled::new(Role::Target, node::short_target(op))),
    }
}

pub fn json(measures: &[&Measure], group: &Group) -> Json {
    let mut object = json!(group.key);
    object["count"] = json!(group.count);
    for (measure, figure) in measures.iter().zip(&group.figures) {
        // A group spans graphs, and `s0` need not be the same size in each.
        let is_number = !figure.is_empty() && !matches!(figure.own, Some(Amount::Symbolic(_)));
        figure::add_field(&mut object, measure, is_number.then_some(figure));
    }
    object
}
