//! A plan in a file. It holds hashes and no content: applying it plans afresh, and goes ahead only
//! if that gives the very same plan. So a forged one can do nothing that `apply` would not.

use std::collections::BTreeMap;
use std::io;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::{Disk, PathState, Plan, PlanOptions};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::base::{layout, limits, text};
use crate::model::output::{Content, RenderResult};
use crate::project::state;

const VERSION: u64 = 1;
const INPUTS: [&str; 6] = [
    layout::CONFIG,
    layout::STANDARDS,
    layout::LOCAL,
    layout::DESCRIPTORS,
    layout::SOURCES_LOCK,
    layout::IGNORE_FILE,
];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    schema_version: u64,
    /// The version of ruleform that made it. The first release wrote none.
    generator: Option<String>,
    options: PlanOptions,
    changes: Vec<SavedChange>,
    /// The fingerprints of each file that changes, before and after.
    steps: BTreeMap<ProjectPath, [Option<String>; 2]>,
    inputs: BTreeMap<ProjectPath, Option<String>>,
    /// Of all desired files. It covers the sources that links and git bring in.
    desired: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SavedChange {
    path: ProjectPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<String>,
    action: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned {
    schema_version: u64,
}

impl SavedPlan {
    pub fn new(
        disk: &Disk,
        rendered: &RenderResult,
        options: &PlanOptions,
        plan: &Plan,
    ) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        for location in INPUTS {
            let location = ProjectPath::new(location).map_err(io::Error::other)?;
            for path in disk.list_files(&location, &|_| true)? {
                if let PathState::Node(node) = disk.observe(&path)? {
                    inputs.insert(path, node.fingerprint());
                }
            }
        }
        let changes = plan.changes.iter().map(|change| SavedChange {
            path: change.path.clone(),
            entry: change.entry.clone(),
            action: change.action.name().to_owned(),
        });
        let steps = plan.work.steps.iter();
        let steps = steps
            .map(|step| (step.path.clone(), [step.before.fingerprint(), step.after.fingerprint()]));
        let (options, changes, steps) = (options.clone(), changes.collect(), steps.collect());
        Ok(Self {
            schema_version: VERSION,
            generator: Some(env!("CARGO_PKG_VERSION").into()),
            options,
            changes,
            steps,
            inputs,
            desired: hash_outputs(rendered),
        })
    }

    pub fn read(file: &Utf8Path) -> Result<Self> {
        let invalid = |reason: &str| {
            Diagnostic::error(
                DiagnosticCode::InvalidPlan,
                format!("{file} is not a saved plan: {reason}"),
            )
            .at(Location::file(file))
            .help("make one with `ruleform plan --out FILE`")
        };
        let metadata = file.metadata().map_err(|error| invalid(&error.to_string()))?;
        if !metadata.is_file() || metadata.len() > limits::STORED_FILE_BYTES as u64 {
            return Err(invalid("it is not a plain file within the limit of 256 MiB").into());
        }
        let text = text::decode(&fs_err::read(file)?).ok_or_else(|| invalid("it is not text"))?;
        let unreadable = |error: serde_json::Error| invalid(&error.to_string());
        let versioned: Versioned = serde_json::from_str(&text).map_err(unreadable)?;
        state::check_version(file.as_str(), versioned.schema_version, VERSION)?;
        Ok(serde_json::from_str(&text).map_err(unreadable)?)
    }

    /// Fails if writing a plan to `file` would destroy anything but an earlier plan.
    pub fn check_output_path(file: &Utf8Path) -> Result<()> {
        let has_content = file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
        if has_content && Self::read(file).is_err() {
            let message = format!("{file} exists, and is not a saved plan");
            let error =
                Diagnostic::error(DiagnosticCode::OutputRefused, message).at(Location::file(file));
            return Err(error.help("name another file, or remove this one").into());
        }
        Ok(())
    }

    pub fn options(&self) -> &PlanOptions {
        &self.options
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// Fails, naming the first difference, unless `fresh` is the same plan.
    ///
    /// Another version of ruleform can render the same sources differently. Its plan is accepted,
    /// with the returned warning, if no source and none of its files has changed. That is known only
    /// if `has_all_inputs`: no source lies outside [`INPUTS`].
    pub fn check_against(&self, fresh: &Self, has_all_inputs: bool) -> Result<Option<Diagnostic>> {
        if (&self.inputs, &self.steps, &self.changes, &self.desired)
            == (&fresh.inputs, &fresh.steps, &fresh.changes, &fresh.desired)
        {
            return Ok(None);
        }
        let has_same_file = |(path, [before, after]): (&ProjectPath, &[Option<String>; 2])| {
            fresh.steps.get(path).is_some_and(|[actual, desired]| {
                actual == before && desired.is_some() == after.is_some()
            })
        };
        if self.inputs == fresh.inputs && self.steps.iter().all(has_same_file) {
            // `--force` was given for the saved files only.
            if self.generator != fresh.generator && has_all_inputs && !self.options.force {
                let message = "another version of ruleform saved this plan, and this one renders \
                               the same sources differently";
                let warning = Diagnostic::warning(DiagnosticCode::PlanFromOtherVersion, message);
                return Ok(Some(
                    warning.help("review the changes below; `ruleform undo` reverts them"),
                ));
            } else if self.desired != fresh.desired {
                let message = "the saved plan is stale: the sources now give other outputs, \
                               because ruleform or a linked source has changed since";
                return Err(report_stale_plan(message.into()));
            }
        }
        let differing = find_first_difference(&self.inputs, &fresh.inputs)
            .or_else(|| {
                let mut steps =
                    self.steps.iter().filter(|(path, _)| path.as_str() != state::lock::PATH);
                Some(steps.find(|step| !has_same_file(*step))?.0)
            })
            .or_else(|| find_first_difference(&self.steps, &fresh.steps))
            .or_else(|| {
                Some(&fresh.changes.iter().find(|change| !self.changes.contains(change))?.path)
            });
        let what = differing.map_or("the project", ProjectPath::as_str);
        Err(report_stale_plan(format!("the saved plan is stale: {what} has changed since")))
    }
}

fn report_stale_plan(message: String) -> Error {
    let error = Diagnostic::error(DiagnosticCode::StalePlan, message);
    Error::Refused(vec![error.help("nothing was changed; make a new plan")])
}

fn hash_outputs(rendered: &RenderResult) -> String {
    let mut hasher = blake3::Hasher::new();
    for output in &rendered.outputs {
        if let Content::File { segments, .. } = &output.content {
            for segment in segments {
                hasher.update(&state::normalize_newlines(&segment.bytes));
            }
        }
    }
    hasher.finalize().to_string()
}

fn find_first_difference<'a, T: PartialEq>(
    a: &'a BTreeMap<ProjectPath, T>,
    b: &'a BTreeMap<ProjectPath, T>,
) -> Option<&'a ProjectPath> {
    // The lock file follows from the rest, so it is never the best thing to name.
    a.keys()
        .chain(b.keys())
        .find(|path| a.get(*path) != b.get(*path) && path.as_str() != state::lock::PATH)
}
