//! Reads the file system and runs other programs. Nothing here knows an agent or a source.

pub mod git;
pub mod home;
pub mod process;
pub mod recorder;
pub mod walk;
