use anyhow::Result;

use super::{Amount, Column, Measure, Rollup, Subject, Unit, View, recorded};

pub static MEASURE: Measure = Measure {
    rollup: Rollup::Least,
    shown_in: &[View::Nodes, View::Modules],
    ..Measure::new("min", "the least finite value, from run --values", Unit::Value, compute)
};

fn compute(subject: &Subject<'_>) -> Result<Column> {
    recorded::column(subject, |values| values.min.map(Amount::Real))
}
