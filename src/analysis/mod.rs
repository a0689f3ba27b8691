//! Read-only analyses of a repository. Only `propose` returns edits, and nothing here writes.

pub mod inspect;
pub mod propose;
pub mod review;
pub mod which;
