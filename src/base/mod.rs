//! Types that every layer uses. This module has no I/O and no target-specific code.

pub mod diagnostic;
pub mod error;
pub mod layout;
pub mod limits;
pub mod path;
pub mod secret;
pub mod text;
