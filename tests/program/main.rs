//! Tests that drive the real program, one module a subject.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod crashes;
mod diff;
mod export;
mod events;
mod find;
mod inference;
mod memory;
mod modules;
mod run;
mod support;
mod trace;
