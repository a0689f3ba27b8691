//! A baseline: the hash of every instruction file and the layers of every agent, without any text.

use std::collections::BTreeMap;
use std::io::Read;

use camino::Utf8Path;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::document_hash::{hash_document, hash_text};
use super::stack::{FileName, Stacks};
use super::{Inspected, Inspection, Profile, Selection, inventory, stack};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::{limits, text};
use crate::model::output::TargetName;
use crate::project::state::normalize_newlines;
use crate::system::walk::Limits;
use crate::target::classify::FileKind;

const SCHEMA_VERSION: u32 = 1;
/// Increment when the same files and descriptors produce different layers, or a profile changes.
const MODEL_REVISION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Snapshot {
    schema_version: u32,
    /// The hash of all other fields, which detects edits.
    checksum: String,
    model_revision: String,
    profile: Option<Profile>,
    /// The targets selected with `--target`.
    targets: Vec<TargetName>,
    limits: Limits,
    /// The selected agents. `loaded` may contain more.
    pub(super) agents: Vec<TargetName>,
    pub(super) files: BTreeMap<FileName, FileFingerprint>,
    pub(super) loaded: Stacks,
    pub(super) intended: Stacks,
    pub(super) paths: Vec<ProjectPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FileFingerprint {
    pub hash: String,
    /// The hash of the text after the frontmatter.
    pub body: String,
    pub valid: bool,
}

/// The number of files and paths in a snapshot.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub file_count: usize,
    pub path_count: usize,
}

impl Inspection {
    /// Builds a snapshot. It is deterministic, and independent of the machine.
    pub fn snapshot(&self) -> Result<Inspected<Snapshot>> {
        let mut snapshot = self.build_snapshot();
        snapshot.checksum = snapshot.compute_checksum();
        self.build_result(snapshot, self.collect_stack_findings())
    }

    pub(super) fn build_snapshot(&self) -> Snapshot {
        let items = self.items.par_iter().filter(|(_, item)| item.kind != FileKind::Settings);
        let native_files = items.map(|(path, item)| {
            let (hash, body) = (hash_text(item.text()), hash_text(item.body()));
            (path.as_str().into(), FileFingerprint { hash, body, valid: item.error.is_none() })
        });
        let mut files: BTreeMap<_, _> = native_files.collect();
        for document in self.list_documents().filter(|_| !self.intended.is_empty()) {
            let (hash, body) =
                (hash_document(document, normalize_newlines), hash_text(&document.body.text));
            files.insert(
                document.origin.as_str().into(),
                FileFingerprint { hash, body, valid: true },
            );
        }
        let mut loaded = self.loaded.clone();
        if self.options.selection.is_by_presence(self.project.config.as_ref()) {
            // An agent that has no files yet already reads `AGENTS.md`, so record its stack too.
            let absent = self.catalog.all().filter(|agent| !self.loaded.contains_key(&agent.name));
            loaded.extend(stack::build_loaded_stacks(
                absent,
                &inventory::collect_valid_files(&self.items),
                false,
            ));
        }
        let has_explicit_targets = matches!(self.options.selection, Selection::Targets(_));
        Snapshot {
            schema_version: SCHEMA_VERSION,
            checksum: String::new(),
            model_revision: self.compute_model_revision(),
            profile: self.options.selection.profile(),
            targets: self.loaded.keys().filter(|_| has_explicit_targets).cloned().collect(),
            limits: self.options.limits,
            files,
            agents: self.loaded.keys().cloned().collect(),
            loaded,
            intended: self.intended.clone(),
            paths: self.paths.clone(),
        }
    }

    /// Builds a snapshot to compare with `baseline`. ruleform 0.1.0 hashed supporting files without
    /// normalizing line endings, so that hash also counts as unchanged.
    pub(super) fn build_comparison_snapshot(&self, baseline: &Snapshot) -> Snapshot {
        let mut snapshot = self.build_snapshot();
        for document in self.list_documents().filter(|document| !document.files.is_empty()) {
            let name = document.origin.as_str();
            if let (Some(old), Some(new)) = (baseline.files.get(name), snapshot.files.get_mut(name))
                && old.hash != new.hash
                && old.hash == hash_document(document, |bytes| bytes.into())
            {
                new.hash.clone_from(&old.hash);
            }
        }
        snapshot
    }

    /// A profile does not depend on the descriptors, so its baselines stay valid across releases.
    fn compute_model_revision(&self) -> String {
        if self.options.selection.profile().is_some() {
            return MODEL_REVISION.to_string();
        }
        let extract_load_model = |target: &crate::target::Target| {
            serde_json::json!([
                target.name,
                target.loads,
                target.listed,
                target.imports,
                target.rules,
                target.skills,
                target.limits
            ])
        };
        let descriptors: serde_json::Value = self.catalog.all().map(extract_load_model).collect();
        format!("{MODEL_REVISION}-{:.12}", hash_text(&descriptors.to_string()))
    }
}

impl Snapshot {
    /// Reads the baseline at `path`. Fails if it was modified or has another schema version.
    pub fn read(path: &Utf8Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct VersionHeader {
            schema_version: u32,
        }
        let mut bytes = Vec::new();
        let max_bytes = limits::STORED_FILE_BYTES;
        fs_err::File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > max_bytes {
            return Err(build_baseline_error("is larger than the limit of 256 MiB").into());
        }
        let text = text::decode(&std::mem::take(&mut bytes)).unwrap_or_default();
        match serde_json::from_str(&text).map(|header: VersionHeader| header.schema_version) {
            Ok(SCHEMA_VERSION) => {}
            Ok(_) => return Err(build_baseline_error("has another schema version").into()),
            Err(_) => return Err(build_baseline_error("is not a snapshot").into()),
        }
        let mut snapshot: Self =
            serde_json::from_str(&text).map_err(|_| build_baseline_error("was altered"))?;
        if std::mem::take(&mut snapshot.checksum) != snapshot.compute_checksum() {
            return Err(build_baseline_error("was altered").into());
        }
        Ok(snapshot)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a snapshot has only string keys") + "\n"
    }

    pub fn contents(&self) -> Contents {
        Contents { file_count: self.files.len(), path_count: self.paths.len() }
    }

    /// Fails if `current` was built with other settings, which would report spurious changes.
    pub(super) fn check_comparable(&self, current: &Self) -> Result<(), Diagnostic> {
        let profile = self.profile.map_or("none", Profile::name);
        let differences = [
            (self.profile != current.profile, format!("another profile ({profile})")),
            (self.targets != current.targets, "another choice of `--target`".into()),
            (self.model_revision != current.model_revision, "another model revision".into()),
            (self.limits != current.limits, "other limits".into()),
        ];
        let difference = differences.into_iter().find(|(differs, _)| *differs);
        difference.map_or(Ok(()), |(_, setting)| {
            Err(build_baseline_error(&format!("was made with {setting}")))
        })
    }

    fn compute_checksum(&self) -> String {
        blake3::hash(&serde_json::to_vec(self).expect("a snapshot has only string keys"))
            .to_string()
    }
}

fn build_baseline_error(reason: &str) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::UnusableBaseline, format!("the baseline {reason}")).help(
        "use the flags that it was made with, take a new snapshot, or compare with `--base REV`",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::inspect::Options;

    #[test]
    fn a_baseline_that_hashed_crlf_bytes_shows_no_change() {
        const SKILL: &str = ".stdai/standards/skills/a/SKILL.md";
        let directory = tempfile::TempDir::new().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        fs_err::create_dir_all(root.join(SKILL).parent().unwrap()).unwrap();
        fs_err::write(root.join(".stdai/config.toml"), "[targets.codex]").unwrap();
        fs_err::write(root.join(SKILL), "---\ndescription: A\n---\nRun it.").unwrap();
        let inspect_with_script = |script: &str| {
            fs_err::write(root.join(SKILL).with_file_name("run.sh"), script).unwrap();
            Inspection::open(root, Options::default()).unwrap()
        };
        let inspection = inspect_with_script("true\r\n");
        let mut baseline = inspection.build_snapshot();
        let old_hash =
            hash_document(inspection.list_documents().next().unwrap(), |bytes| bytes.into());
        let hash = &mut baseline.files.get_mut(SKILL).unwrap().hash;
        assert_ne!(std::mem::replace(hash, old_hash.clone()), old_hash);
        assert_eq!(inspection.diff(&baseline).unwrap().answer.files.len(), 0);
        assert_eq!(inspect_with_script("false\r\n").diff(&baseline).unwrap().answer.files.len(), 1);
    }
}
