//! graphview, a terminal debugger for PyTorch graph dumps.
//!
//! The interface is the command line; this library only holds the program. `docs/architecture.md` is the tour.

mod analysis;
mod answer;
mod capture;
mod cli;
mod commands;
mod compile;
mod config;
#[cfg(fuzzing)]
pub mod fuzz;
mod index;
mod input;
mod measure;
mod model;
mod os;
mod parse;
mod present;
mod query;
mod save;
mod source;
mod store;
mod style;
mod text;
mod tui;
mod watch;

/// Runs the program with the process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
