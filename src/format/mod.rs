//! Parses and serializes text formats. This module has no I/O and no target-specific code.

pub mod canonical;
pub mod contradiction;
pub mod editor;
pub mod fields;
pub mod frontmatter;
pub mod glob;
pub mod markdown;
pub mod sentences;
pub mod shape;
