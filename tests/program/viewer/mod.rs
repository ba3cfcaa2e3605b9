//! The viewer, driven through a pseudo-terminal.

mod keys;
mod lists;
mod pipes;
mod progress;
mod questions;
mod restoring;
mod screens;
mod terminal;
mod watching;
