//! Tests that drive the real program, one module a subject.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commands;
mod compiles;
mod crashes;
mod crowds;
mod damage;
mod diff;
mod events;
mod export;
mod find;
mod formats;
mod guarding;
mod inference;
mod job;
mod layers;
mod lost_lines;
mod manual;
mod measures;
mod memory;
mod messages;
mod modules;
mod peak;
mod prints;
mod properties;
mod run;
mod saving;
mod signals;
mod slow_layers;
mod source;
mod support;
mod surroundings;
mod time;
mod trace;
mod values;
mod viewer;
mod wrappers;
