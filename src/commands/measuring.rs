//! The flags that choose measures, for each command that shows them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::Session;
use crate::answer::figures::Wanted;
use crate::measure::{MEASURES, Measure};
use crate::parse::profile::{self, ProfiledLine};

#[derive(clap::Args)]
pub struct Measuring {
    /// Also show these measures, parted by commas
    #[arg(short, long = "measure", value_name = "M", value_delimiter = ',', value_parser = measure_parser())]
    measures: Vec<&'static Measure>,
    /// Take the measures hits and time from a TorchScript profile
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Sorting {
    /// Put the largest of this measure first
    #[arg(long, value_name = "M", value_parser = measure_parser(), hide_possible_values = true)]
    pub sort: Option<&'static Measure>,
}

fn measure_parser() -> impl TypedValueParser<Value = &'static Measure> {
    let values = MEASURES.iter().map(|measure| PossibleValue::new(measure.key).help(measure.help));
    PossibleValuesParser::new(values).try_map(|key| Measure::named(&key))
}

impl Measuring {
    /// Call it before the inputs are opened, so that they get the profile.
    pub fn start(&self, sort: Option<&'static Measure>, session: &mut Session) -> Result<Wanted> {
        session.profile = read_profile(self.profile.as_deref())?;
        let mut added = self.measures.clone();
        if self.profile.is_some() {
            added.extend([&crate::measure::hits::MEASURE, &crate::measure::time::MEASURE]);
        }
        Ok(Wanted { added, sort, ..Wanted::default() })
    }
}

pub fn read_profile(path: Option<&Path>) -> Result<Arc<[ProfiledLine]>> {
    let Some(path) = path else { return Ok(Arc::default()) };
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    let lines = profile::parse(&String::from_utf8_lossy(&bytes)).with_context(|| {
        format!("{}: no TorchScript profile; it has no `Line #  Hits  Time` heading", path.display())
    })?;
    Ok(lines.into())
}
