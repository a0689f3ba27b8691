//! Plans and applies the config files of AI coding agents from one source tree.
//!
//! [`Project`] loads, plans and applies. [`inspect::Inspection`] analyses any repository, with or
//! without sources. Neither prints, and neither reads an environment variable.
//!
//! ```
//! use ruleform::{PlanOptions, Project};
//!
//! let folder = tempfile::tempdir()?;
//! let sources = folder.path().join(".stdai");
//! std::fs::create_dir_all(sources.join("standards"))?;
//! std::fs::write(sources.join("config.toml"), "version = '1.0'\n[targets.codex]\n")?;
//! std::fs::write(sources.join("standards/root.md"), "Run the tests first.\n")?;
//!
//! let project = Project::open(folder.path().try_into()?, Default::default());
//! let lock = project.lock(|| eprintln!("waiting for another run"))?;
//! let plan = project.plan(&project.load()?, &PlanOptions::default())?;
//! assert_eq!(plan.changes[0].path.as_str(), "AGENTS.md");
//! project.apply(&lock, &plan)?;
//! assert!(project.plan(&project.load()?, &PlanOptions::default())?.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod base;
#[doc(hidden)]
pub mod cli;
mod format;
mod import;
mod model;
mod project;
mod render;
mod report;
mod source;
mod system;
mod target;

pub use crate::analysis::inspect;
pub use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Excerpt, Label, Location, Severity};
pub use crate::base::error::{Error, Result};
pub use crate::base::path::ProjectPath;
pub use crate::model::output::{Note, NoteKind, Origin, TargetName};
pub use crate::project::plan::{
    Action, Blocked, Change, Diff, Goal, Plan, PlanOptions, Summary, TargetStatus, UndoOptions,
};
pub use crate::project::state::{Run, RunStatus};
pub use crate::project::{Applied, Loaded, Project, ProjectLock};
pub use crate::source::LoadOptions;
