//! Adopts a skill's supporting files: edited ones, and new ones in a generated skill's directory.

use super::fields::CONFLICT;
use super::{Adopter, text};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::import::dialect::is_supporting_file;
use crate::import::repository::{Reason, is_personal};
use crate::model::output::{Content, Output, Segment};
use crate::project::plan::{FileState, PathState, RecordedOutput};
use crate::project::state::normalize_newlines;

impl Adopter<'_> {
    pub fn adopt_copy(
        &mut self,
        path: &ProjectPath,
        segment: &Segment,
        recorded: &RecordedOutput,
        node: &FileState,
    ) -> Result<(), Reason> {
        let origin = segment.origin.as_ref().ok_or("no source holds that file")?;
        self.check_local(origin)?;
        let source = self.read_source(origin.as_str())?.unwrap_or_default();
        let edited = &*crate::format::canonical::restore_bom(
            &recorded.bytes,
            node.content().unwrap_or_default(),
        );
        let merge = || {
            let (edited, source) = (normalize_newlines(edited), normalize_newlines(&source));
            let texts =
                [&recorded.bytes[..], &edited, &source].map(|bytes| str::from_utf8(bytes).ok());
            text::merge(texts[0]?, texts[1]?, texts[2]?).map(String::into_bytes)
        };
        let bytes = match (
            *normalize_newlines(edited) == *recorded.bytes,
            *normalize_newlines(&source) == *recorded.bytes,
        ) {
            (true, _) => source,
            (_, true) => edited.to_vec(),
            _ if source == edited => source,
            _ => merge().ok_or(CONFLICT)?,
        };
        let executable =
            (!node.has_executable_bit(recorded.executable)).then(|| node.is_executable());
        self.write(origin.as_str(), bytes, executable, path)
    }

    pub fn adopt_new_files(
        &mut self,
        skill: &Output,
        is_chosen: &dyn Fn(&ProjectPath) -> bool,
    ) -> Result<()> {
        let Content::File { segments, .. } = &skill.content else { return Ok(()) };
        let origin = segments.first().and_then(|segment| segment.origin.as_ref());
        let package = origin.and_then(|origin| origin.as_str().strip_suffix("SKILL.md"));
        let is_skill = skill.path.file_name() == "SKILL.md"
            && self.records.list_for_path(&skill.path).next().is_some();
        let (Some(origin), Some(package)) = (origin, package.filter(|_| is_skill)) else {
            return Ok(());
        };
        if self.document(Some(origin)).is_err() && self.check_local(origin).is_ok() {
            return Ok(());
        }
        let Ok(directory) = ProjectPath::new(skill.path.folder()) else { return Ok(()) };
        let mut paths = self
            .disk
            .list_files(&directory, &|directory| directory.file_name() != "node_modules")?;
        paths.retain(|path| {
            is_chosen(path)
                && self.output(path).is_none()
                && self.records.list_for_path(path).next().is_none()
        });
        paths.retain(|path| !is_personal(path, &self.loaded.catalog.list_personal_files()));
        // Where git ignores the whole skill, it says nothing about one file.
        let mut ignored = self.disk.filter_ignored(
            &paths.iter().chain(paths.first().map(|_| &skill.path)).collect::<Vec<_>>(),
        );
        if self.loaded.sources.is_private {
            ignored.clear();
        } else if ignored.contains(skill.path.as_str()) {
            let sources: Vec<_> = paths
                .iter()
                .filter_map(|p| ProjectPath::resolve(package, p.below(skill.path.folder())?))
                .collect();
            let hidden = self.disk.filter_ignored(&sources.iter().collect::<Vec<_>>());
            ignored = hidden
                .iter()
                .map(|source| source.replacen(package, &format!("{}/", skill.path.folder()), 1))
                .collect();
        }
        for path in paths.iter().filter(|path| !ignored.contains(path.as_str())) {
            let below = path.below(skill.path.folder()).filter(|below| is_supporting_file(below));
            let (Some(below), PathState::Node(FileState::File { bytes, executable, .. })) =
                (below, self.disk.observe(path)?)
            else {
                continue;
            };
            let source = format!("{package}{below}");
            let added = self.check_local(origin).and_then(|()| match self.read_source(&source) {
                Ok(Some(other)) if other != *bytes => Err(format!("{source} holds something else")),
                _ => self.write(&source, bytes.to_vec(), Some(executable), path),
            });
            match added {
                Ok(()) => self.edits.take_over(path.clone()),
                Err(reason) => self.refuse(path, "", &reason),
            }
        }
        Ok(())
    }
}
