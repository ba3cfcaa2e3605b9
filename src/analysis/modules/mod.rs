//! A graph by the modules that made it.

mod paths;

pub use paths::{DEEPEST, ModuleId, Paths, ROOT, owner};
