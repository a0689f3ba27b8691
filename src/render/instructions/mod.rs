//! Writes each document into the channels that the layout chose for it.

mod personal;
mod root_file;
mod root_set;
mod rule_file;
mod wording;

use std::sync::Arc;

pub use self::personal::write_personal;
use self::root_set::RootSet;
pub use self::wording::{
    GLOSSARY, MANIFEST_HEADING, ORIGIN_NOTE, PLACEHOLDER, USER_MANIFEST_HEADING,
};
use super::context::{Context, build_fallback_path};
use super::documents;
use super::layout::{Channel, LayoutAssignment, Placement};
use super::outputs::Outputs;
use crate::base::path::ProjectPath;
use crate::format::markdown::format_code_span;
use crate::model::output::{NoteKind, TargetName};
use crate::model::{Document, DocumentKind, MentionKind};
use crate::target::{Mode, Target};

/// Fields that no agent uses, so omitting them is not a loss.
const METADATA_FIELDS: [&str; 4] = ["tags", "version", "external_source", "external_path"];

pub struct InstructionWriter<'a> {
    context: &'a Context<'a>,
    assignment: &'a LayoutAssignment<'a>,
    roots: RootSet<'a>,
    outputs: Outputs,
}

/// A channel, and the targets that it serves.
type ChannelTargets<'a> = (&'a Channel, Vec<&'a Target>);

impl<'a> InstructionWriter<'a> {
    pub fn new(context: &'a Context<'a>, assignment: &'a LayoutAssignment<'a>) -> Self {
        Self { context, assignment, roots: RootSet::new(), outputs: Outputs::default() }
    }

    /// Documents must be written in priority order.
    pub fn write_document(&mut self, document: &'a Document, placement: &Placement) {
        let served = placement.channels.iter().map(|(channel, served)| {
            (channel, served.iter().map(|&index| self.context.targets[index]).collect())
        });
        let served: Vec<ChannelTargets> = served.collect();
        let mut copy = self.write_skill_copies(document, &served);
        for (channel, targets) in &served {
            match channel {
                Channel::Inline(path) => {
                    let text = self.relocate_to_root(document, channel, path);
                    let activation =
                        targets.first().map(|target| document.get_activation(&target.name));
                    let file = self.roots.entry(path.clone()).or_default();
                    file.add_text(document, activation.unwrap_or(&document.activation), text);
                    file.targets.extend(list_names(targets));
                }
                Channel::NestedFile(name) => {
                    let path = self.write_nested_root(document, channel, name, targets);
                    copy = copy.or(path);
                }
                Channel::RuleFile(owner, mode) => {
                    self.write_rule(
                        document,
                        channel,
                        (self.context.targets[*owner], *mode),
                        targets,
                    );
                }
                Channel::Pointer(_) | Channel::SkillDirectory(_) => {}
            }
        }
        self.write_pointers(document, &served, copy);
        self.report_unsupported_features(document, &served);
    }

    pub fn finish(mut self) -> Outputs {
        root_set::write_root_files(self.context, self.assignment, self.roots, &mut self.outputs);
        self.outputs
    }

    fn write_nested_root(
        &mut self,
        document: &'a Document,
        channel: &Channel,
        name: &ProjectPath,
        targets: &[&Target],
    ) -> Option<ProjectPath> {
        let path = ProjectPath::portable(&format!("{}/{name}", document.directory.as_ref()?));
        let path = self.outputs.check_path(path, &document.origin)?;
        let text = self.relocate_to_root(document, channel, &path);
        let file = self.roots.entry(path.clone()).or_default();
        file.add_nested_text(document, text);
        file.targets.extend(list_names(targets));
        Some(path)
    }

    fn write_rule(
        &mut self,
        document: &Document,
        channel: &Channel,
        (owner, mode): (&Target, Mode),
        targets: &[&Target],
    ) {
        let Some(directory) = owner.get_output_rule_directory() else { return };
        let path = rule_file::build_path(self.context, document, directory);
        let Some(path) = self.outputs.check_path(path, &document.origin) else { return };
        let preamble = rule_file::build_preamble(
            self.context,
            document,
            (owner, directory),
            mode,
            &mut self.outputs,
        );
        // An agent that does not expand imports resolves `@path` from the project root.
        let imports_from = if directory.imports { path.folder() } else { "" };
        let text = self.relocate_body(document, channel, &path, imports_from);
        let destination = (path, list_names(targets));
        self.outputs.add_file(rule_file::build_output(
            self.context,
            document,
            destination,
            preamble,
            text,
        ));
    }

    /// Each target's fields go into the copy that it prefers. Returns the first copy's path.
    fn write_skill_copies(
        &mut self,
        document: &Document,
        served: &[ChannelTargets],
    ) -> Option<ProjectPath> {
        let directories = served.iter().filter_map(|(channel, targets)| match channel {
            Channel::SkillDirectory(directory) => Some((directory, targets)),
            _ => None,
        });
        let is_chosen =
            |directory: &&ProjectPath| directories.clone().any(|(chosen, _)| chosen == *directory);
        let mut first = None;
        for (directory, targets) in directories.clone() {
            let prefers =
                |target: &&Target| target.skills.reads.iter().find(is_chosen) == Some(directory);
            let targets: Vec<_> = targets.iter().copied().filter(prefers).collect();
            if !targets.is_empty() {
                let path = self.write_skill(document, directory.as_str(), &targets);
                first = first.or(path);
            }
        }
        first
    }

    fn write_skill(
        &mut self,
        skill: &Document,
        parent: &str,
        targets: &[&Target],
    ) -> Option<ProjectPath> {
        let directory =
            ProjectPath::portable(&format!("{parent}/{}", self.context.get_skill_name(skill)));
        let directory = self.outputs.check_path(directory, &skill.origin)?;
        documents::render_skill(self.context, skill, &directory, targets, &mut self.outputs);
        ProjectPath::resolve(directory.as_str(), "SKILL.md")
    }

    /// The manifest lines point to `copy`, or else to a fallback file.
    fn write_pointers(
        &mut self,
        document: &Document,
        served: &[ChannelTargets],
        copy: Option<ProjectPath>,
    ) {
        let pointers = served.iter().filter_map(|(channel, targets)| match channel {
            Channel::Pointer(root) => Some((root, targets)),
            _ => None,
        });
        let mut readers: Vec<_> =
            pointers.clone().flat_map(|(_, targets)| targets.iter().copied()).collect();
        readers.sort_by_key(|target| &target.name);
        readers.dedup_by_key(|target| &target.name);
        if readers.is_empty() {
            return;
        }
        let Some(path) = copy.or_else(|| self.write_fallback(document, &readers)) else { return };
        self.outputs.add_importers(&path, &list_names(&readers));
        for (root, targets) in pointers.filter(|(_, targets)| !targets.is_empty()) {
            let activations: Vec<_> =
                targets.iter().map(|target| document.get_activation(&target.name)).collect();
            let file = self.roots.entry(root.clone()).or_default();
            file.add_pointer(
                &document.origin,
                wording::format_pointer(document, &activations, &self.context.format_path(&path)),
            );
            file.targets.extend(list_names(targets));
        }
    }

    fn write_fallback(&mut self, document: &Document, targets: &[&Target]) -> Option<ProjectPath> {
        let path = self.outputs.check_path(build_fallback_path(document), &document.origin)?;
        if document.kind == DocumentKind::Skill {
            return self.write_skill(document, path.folder().rsplit_once('/')?.0, targets);
        }
        let text = self.context.relocate_body(document, &path, &|kind, _| match kind {
            MentionKind::Import(imported) => Some(format!("@{imported}")),
            _ => None,
        });
        let preamble = (rule_file::format_fallback_header(document), String::new());
        let destination = (path.clone(), list_names(targets));
        self.outputs.add_file(rule_file::build_output(
            self.context,
            document,
            destination,
            preamble,
            text,
        ));
        Some(path)
    }

    fn relocate_to_root(
        &self,
        document: &Document,
        channel: &Channel,
        to: &ProjectPath,
    ) -> Arc<str> {
        self.relocate_body(document, channel, to, to.folder())
    }

    fn relocate_body(
        &self,
        document: &Document,
        channel: &Channel,
        to: &ProjectPath,
        imports_from: &str,
    ) -> Arc<str> {
        let mut readers = self.assignment.get_readers(channel).iter();
        let breaks_handles =
            readers.any(|&(index, _)| self.context.targets[index].imports.breaks_handles);
        self.context.relocate_body(document, to, &|kind, text| match kind {
            MentionKind::Import(path) => Some(format!("@{}", path.relative_to(imports_from))),
            _ => breaks_handles.then(|| format_code_span(text)),
        })
    }

    /// Skills and commands in native formats report their own unsupported fields.
    fn report_unsupported_features(&mut self, document: &Document, served: &[ChannelTargets]) {
        let has_imports = has_imports(document);
        let fields = document.fields.keys().filter(|key| !METADATA_FIELDS.contains(&key.as_str()));
        let mut messages: Vec<_> = fields
            .map(|key| {
                format!("has no field `{key}` in {}s, so it is omitted", document.kind.noun())
            })
            .collect();
        let has_native_format = |channel: &Channel| {
            matches!(channel, Channel::SkillDirectory(_)) || document.kind == DocumentKind::Skill
        };
        let shared = messages.len();
        for (channel, targets) in served.iter().filter(|(channel, _)| !has_native_format(channel)) {
            for target in targets {
                messages.truncate(shared);
                if has_imports && !expands_imports(target, channel) {
                    messages.push(
                        "does not expand @ imports in this file, so it loads only their paths"
                            .into(),
                    );
                }
                for message in &messages {
                    let origin = Some(&document.origin);
                    self.outputs.add_note(&target.name, NoteKind::Unsupported, message, origin);
                }
            }
        }
    }
}

fn has_imports(document: &Document) -> bool {
    document.body.mentions.iter().any(|mention| matches!(mention.kind, MentionKind::Import(_)))
}

fn expands_imports(target: &Target, channel: &Channel) -> bool {
    match channel {
        Channel::Inline(_) | Channel::NestedFile(_) => target.loads.iter().any(|file| file.imports),
        Channel::RuleFile(..) => {
            target.get_output_rule_directory().is_some_and(|rules| rules.imports)
        }
        Channel::Pointer(_) | Channel::SkillDirectory(_) => false,
    }
}

fn list_names(targets: &[&Target]) -> Vec<TargetName> {
    targets.iter().map(|target| target.name.clone()).collect()
}
