//! The viewer, driven through a pseudo-terminal.

mod keys;
mod pipes;
mod questions;
mod restoring;
mod screens;
mod terminal;
mod watching;
