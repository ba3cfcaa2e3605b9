use anyhow::Result;

use super::{Amount, Column, Measure, Rollup, Subject, Unit, recorded};

pub static MEASURE: Measure = Measure {
    rollup: Rollup::FarthestFromZero,
    ..Measure::new("mean", "the mean of the finite values; of a group, the farthest from 0", Unit::Value, compute)
};

fn compute(subject: &Subject<'_>) -> Result<Column> {
    recorded::column(subject, |values| values.mean.map(Amount::Real))
}
