use anyhow::Result;

use super::{Amount, Column, Measure, Subject, Unit, View, profile};

pub static MEASURE: Measure = Measure {
    field: Some("us"),
    shown_in: &[View::Source],
    ..Measure::new("time", "measured time", Unit::Microseconds, compute)
};

fn compute(subject: &Subject<'_>) -> Result<Column> {
    Ok(profile::column(subject, |line| Amount::Real(line.nanoseconds as f64 / 1e3)))
}
