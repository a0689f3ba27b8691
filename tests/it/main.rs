//! Tests that run the real binary, in one executable so that it links once.

mod action;
mod case_renames;
mod damaged_state;
mod formatters;
mod git_hooks;
mod inspect;
mod layers;
mod safety;
mod sandbox;
mod schema;
mod stat_cache;
mod targets;
mod terminal;
mod tokens;
mod watch;
