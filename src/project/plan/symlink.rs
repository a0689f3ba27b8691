//! Shared files that are symlinks, and symlinked directories that stand where outputs belong.
//!
//! Entries are written into the destination of a symlink, so that a dotfiles repository keeps the
//! file. A project's symlinks are untrusted, so there the destination must be in the project.

use camino::Utf8PathBuf;

use super::planner::Planner;
use super::records::Outcome;
use super::{Action, Blocked, Change, Disk, FileState, PathState, cause};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::base::layout;
use crate::base::path::ProjectPath;
use crate::model::output::{Content, ManagedEntry, Output, TargetName};
use crate::project::state::Record;
use crate::system::home;
use crate::target::Catalog;

/// The regular file that receives the entries of the symlink `link` at `path`, with its content.
pub fn find_link_destination(
    disk: &Disk,
    catalog: &Catalog,
    outputs: &[Output],
    path: &ProjectPath,
    link: &FileState,
) -> Option<(ProjectPath, FileState)> {
    let target = str::from_utf8(link.bytes()?).ok().filter(|_| link.is_link())?;
    let destination = if catalog.is_user_scope() {
        match resolve_symlink(disk, path)? {
            (_, Some(inside)) => inside,
            (real, None) => home::encode_link_destination(path, real.file_name()?)?,
        }
    } else {
        // Through any other file type, a repository could add lines to a script or to `.gitignore`.
        let get_extension = |path: &str| Some(path.rsplit_once('.')?.1.replace("jsonc", "json"));
        let is_personal =
            Output::find_by_path(outputs, path.as_str()).is_some_and(|output| output.personal);
        let is_safe =
            !target.starts_with('/') && get_extension(target) == get_extension(path.as_str());
        let destination = ProjectPath::resolve(path.folder(), target).filter(|_| is_safe)?;
        (!is_personal
            || !disk.is_in_repository()
            || !disk.filter_ignored(&[&destination]).is_empty())
        .then_some(destination)?
    };
    // A plan has one step per file.
    let is_other_output = |output: &Output| {
        output.path != *path
            && matches!(output.content, Content::Entries(_))
            && disk.is_same_file(&output.path, path)
    };
    let is_managed = destination.is_within(layout::ROOT_DIRECTORY)
        || catalog.list_shared_files().contains(&destination)
        || Output::find_by_path(outputs, destination.as_str()).is_some()
        || outputs.iter().any(is_other_output);
    match disk.observe(&destination) {
        Ok(PathState::Node(node @ FileState::File { .. })) if !is_managed => {
            Some((destination, node))
        }
        _ => None,
    }
}

/// The canonical path behind `path`, and its project path if it is inside the root.
fn resolve_symlink(disk: &Disk, path: &ProjectPath) -> Option<(Utf8PathBuf, Option<ProjectPath>)> {
    let real = disk.locate(path.as_str()).canonicalize_utf8().ok()?;
    let relative = real.strip_prefix(disk.root().canonicalize_utf8().ok()?).ok();
    let inside = relative
        .and_then(|relative| ProjectPath::new(&relative.iter().collect::<Vec<_>>().join("/")).ok());
    Some((real, inside))
}

fn describe_symlink(link: &FileState) -> String {
    format!("a symlink to {}", String::from_utf8_lossy(link.bytes().unwrap_or_default()))
}

impl Planner<'_> {
    /// Plans the entries of a shared file that is the symlink `link`.
    pub(super) fn edit_symlinked_file(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        link: FileState,
    ) -> Result<Outcome, Diagnostic> {
        let destination = find_link_destination(self.disk, self.catalog, self.outputs, path, &link);
        let Some((destination, node)) = destination else {
            return self.replace_symlink(path, desired, link);
        };
        let mut outcome = self.edit_file(path, desired, node)?;
        if let Some(step) = &mut outcome.step {
            step.path = destination;
            if step.after == FileState::Absent {
                // Deleting the destination would leave the symlink dangling.
                let is_json = path.as_str().contains(".json");
                step.after = step.before.with_bytes(if is_json { &b"{}\n"[..] } else { b"" });
            }
        }
        for record in outcome.records.iter_mut().flatten() {
            if let Record::Shared(shared) = record {
                shared.created = false;
            }
        }
        Ok(outcome)
    }

    /// With `--force`, replaces `link` with a copy of its destination that has the managed entries too.
    fn replace_symlink(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        link: FileState,
    ) -> Result<Outcome, Diagnostic> {
        let block = |reason, cause| {
            Ok(Outcome::from_change(Change::new(path, Action::Blocked(reason), cause)))
        };
        let state = describe_symlink(&link);
        let mut copy = FileState::Absent;
        if let Some((real, inside)) = resolve_symlink(self.disk, path) {
            let file =
                real.parent().zip(real.file_name().and_then(|name| ProjectPath::new(name).ok()));
            let found = file.and_then(|(directory, name)| Disk::new(directory).observe(&name).ok());
            let Some(PathState::Node(node @ FileState::File { .. })) = found else {
                return block(
                    Blocked::Obstructed,
                    format!("{state}, which is not a readable file; remove it"),
                );
            };
            let exposes_content = self.disk.is_in_repository()
                && !inside.is_some_and(|inside| self.disk.is_tracked(&inside))
                && self.disk.filter_ignored(&[path]).is_empty();
            if exposes_content {
                let untrack = if self.disk.is_tracked(path) { " untrack it," } else { "" };
                let cause = format!(
                    "{state}, whose content git does not track;{untrack} add /{path} to \
                     .git/info/exclude, then replace it with a private copy by `--force`"
                );
                return block(Blocked::Obstructed, cause);
            } else if !self.options.force {
                return block(
                    Blocked::Symlink,
                    format!("{state}; replace it with a copy by `--force`"),
                );
            }
            copy = node;
        } else if !self.options.force {
            return block(Blocked::Symlink, self.describe_blocked_symlink(path, &link));
        }
        let mut outcome = self.edit_file(path, desired, copy)?;
        outcome.changes.iter_mut().for_each(|change| change.forced = true);
        if let Some(step) = &mut outcome.step {
            (step.before, step.requires_backup) = (link, true);
        }
        Ok(outcome)
    }

    /// The outcome for a symlink at an undesired `path`, if the general rules do not apply.
    /// `blocked_targets` are the targets of the outputs below it.
    pub(super) fn plan_symlinked_orphan(
        &self,
        path: &ProjectPath,
        link: &FileState,
        blocked_targets: Option<&Vec<TargetName>>,
    ) -> Result<Option<Outcome>> {
        if !link.is_link() || self.records.is_as_taken(path, link) {
            return Ok(None);
        }
        let Some(targets) = blocked_targets else {
            let has_entries =
                self.records.list_for_path(path).any(|record| record.as_shared().is_some())
                    && find_link_destination(self.disk, self.catalog, self.outputs, path, link)
                        .is_some();
            return Ok(has_entries.then(|| self.plan_entries(path, &[], link.clone())));
        };
        let Some((_, inside)) = resolve_symlink(self.disk, path) else { return Ok(None) };
        let state = describe_symlink(link);
        let remedy = "replace it with a directory that has a symlink to each of its files";
        let mut shared_files = self.catalog.list_shared_files().into_iter();
        let settings =
            shared_files.find(|file| file.is_within(path.as_str()) && self.disk.has_file(file));
        let (reason, cause) = match (settings, inside) {
            // Replacing the symlink would take these settings out of effect.
            (Some(file), _) => (
                Blocked::Obstructed,
                format!("{state}, which holds {}; {remedy}", file.file_name()),
            ),
            (None, Some(inside))
                if !self.options.force && !self.is_importable(path, &inside)? =>
            {
                (Blocked::Symlink, cause::append_force_hint(&state, remedy, false))
            }
            _ => return Ok(None),
        };
        Ok(Some(
            Outcome::from_change(Change::new(path, Action::Blocked(reason), cause))
                .for_targets(targets),
        ))
    }

    /// Whether `import` finds documents in `directory`, the destination of `link`, and none is private.
    fn is_importable(&self, link: &ProjectPath, directory: &ProjectPath) -> Result<bool> {
        let files = self.disk.list_files(directory, &|_| true)?;
        let is_document = |file: &&ProjectPath| {
            let relative = file.below(directory.as_str()).unwrap_or_default();
            ProjectPath::resolve(link.as_str(), relative)
                .is_some_and(|path| self.catalog.could_generate(&path))
        };
        let documents: Vec<_> = files.iter().filter(is_document).collect();
        Ok(!documents.is_empty() && self.disk.filter_ignored(&documents).is_empty())
    }
}
