//! Pure functions on the model.

pub mod lines;
pub mod memory;
pub mod neighbours;
pub mod query;
