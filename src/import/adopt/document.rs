//! Adopts the edit of a generated document: its text, its fields, or text added to a root file.

use super::fields::{CONFLICT, Header, Versions};
use super::place::place;
use super::{Adopter, enabled, text};
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::format::editor::comments;
use crate::format::editor::comments::ConfigComment;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::import::dialect::links;
use crate::import::dialect::links::Site;
use crate::import::policy::check_secrets;
use crate::import::repository::Reason;
use crate::model::output::{Content, Origin, Output, Segment, SegmentKind};
use crate::model::{Body, Document, DocumentKind};
use crate::project::plan::RecordedOutput;
use crate::project::state::RecordedPiece;
use crate::target::classify::FileKind;
use crate::target::dialect::document;
use crate::target::dialect::document::TargetFormat;
use crate::target::dialect::marker::strip_markers;
use crate::target::{FileSyntax, RuleDirectory, Target};

const EDITS_INSTRUCTIONS: &str =
    "it changes the closing Instructions section, which comes from .stdai/instructions/";

/// How an output spells its document.
#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    Root,
    Rule(&'a Target, &'a RuleDirectory),
    Form(TargetFormat<'a>),
    /// A file that a manifest points to.
    Plain(&'a Target),
}

/// A text as written, as edited, and as the sources give it now.
pub struct Texts<'t> {
    pub base: &'t str,
    pub edited: &'t str,
    pub current: &'t str,
}

impl<'a> Adopter<'a> {
    pub fn adopt_file(
        &mut self,
        output: &'a Output,
        recorded: &RecordedOutput,
        edited: &str,
    ) -> Result<(), Reason> {
        let Content::File { segments, .. } = &output.content else { return Ok(()) };
        let (base, current) =
            (String::from_utf8_lossy(&recorded.bytes), Segment::concat_bytes(segments));
        let texts = Texts { base: &base, edited, current: &String::from_utf8_lossy(&current) };
        let dialect = self.dialect(output).ok_or("no target is known to read it")?;
        let origin = segments.iter().find_map(|segment| segment.origin.as_ref());
        if let Dialect::Form(reader) = dialect
            && reader.format.syntax != FileSyntax::Markdown
        {
            let parse = |text| document::parse_file(reader.format, &output.path, text);
            let read = [parse(texts.base)?, parse(texts.edited)?, parse(texts.current)?];
            self.adopt_table(&output.path, origin, reader, read)?;
            let added = comments::find_missing(texts.edited, texts.base, |text| {
                document::parse_file(reader.format, &output.path, text).ok()
            });
            return self.adopt_comments(&output.path, origin, &added);
        }
        let (mut pieces_below, mut base_start, mut edited_start) =
            (recorded.segments.clone(), 0, 0);
        if !matches!(dialect, Dialect::Root) {
            let parse = |text| frontmatter::parse(text).map_err(|error| error.message);
            let (base, edited, current) =
                (parse(texts.base)?, parse(texts.edited)?, parse(texts.current)?);
            (base_start, edited_start) = (base.body_start, edited.body_start);
            let versions =
                Versions { base: base.fields, edited: edited.fields, current: current.fields };
            self.adopt_fields(&output.path, origin, dialect, &versions)?;
            let added = comments::find_missing_in_frontmatter(texts.edited, texts.base);
            self.adopt_comments(&output.path, origin, &added)?;
            pieces_below
                .iter_mut()
                .for_each(|segment| segment.range = shifted(segment, base_start));
        }
        if !pieces_below.iter().any(|segment| segment.role == SegmentKind::Body)
            && !matches!(dialect, Dialect::Root)
        {
            let end = base.len() - base_start;
            pieces_below.push(RecordedPiece {
                origin: origin.cloned(),
                role: SegmentKind::Body,
                range: end..end,
            });
        }
        let (base, edited) =
            (&base[base_start..], edited[edited_start..].trim_end().to_owned() + "\n");
        let placed = place(base, &pieces_below, &edited, matches!(dialect, Dialect::Root))
            .map_err(|line| {
                format!(
                    "the line `{line}` is in a part that ruleform worded, which no source holds"
                )
            })?;
        for (index, edited) in &placed.bodies {
            let RecordedPiece { origin, range, .. } = &pieces_below[*index];
            let now = segments
                .iter()
                .find(|segment| segment.kind == SegmentKind::Body && segment.origin == *origin);
            let current = now.map_or("".into(), |segment| String::from_utf8_lossy(&segment.bytes));
            let texts = Texts {
                base: &base[range.clone()],
                edited: &Body::from_text(edited).text,
                current: &current,
            };
            self.adopt_text(&output.path, origin.as_ref(), dialect, &texts)?;
        }
        self.add_to_root(output, segments, &placed.added)
    }

    /// For a form that holds its text under a key: the versions as written, edited and current.
    pub fn adopt_table(
        &mut self,
        path: &ProjectPath,
        origin: Option<&Origin>,
        reader: TargetFormat<'a>,
        [base, edited, current]: [(Fields, String); 3],
    ) -> Result<(), Reason> {
        if base.1 != edited.1 {
            let texts = Texts { base: &base.1, edited: &edited.1, current: &current.1 };
            self.adopt_text(path, origin, Dialect::Form(reader), &texts)?;
        }
        let versions = Versions { base: base.0, edited: edited.0, current: current.0 };
        if !reader.is_main() && versions.base != versions.edited {
            return Err("ruleform derives it from a field of the source".into());
        }
        self.adopt_fields(path, origin, Dialect::Form(reader), &versions)
    }

    /// Outputs have no comments among their fields, so these go into the source's frontmatter.
    fn adopt_comments(
        &mut self,
        path: &ProjectPath,
        origin: Option<&Origin>,
        added: &[ConfigComment],
    ) -> Result<(), Reason> {
        if added.is_empty() {
            return Ok(());
        }
        let source = &self.document(origin)?.origin;
        let text = comments::add_to_frontmatter(&self.source_file(source)?.0, added);
        self.write(source.as_str(), text.into_bytes(), None, path)
    }

    fn dialect(&self, output: &Output) -> Option<Dialect<'a>> {
        let (catalog, path) = (&self.loaded.catalog, output.path.as_str());
        let targets = || output.targets.iter().filter_map(|name| catalog.get(name));
        let is_in_skill =
            matches!(self.agents.classify_path(path), Some(FileKind::Skill | FileKind::SkillFile));
        let reads = |reader: &TargetFormat| match reader.kind {
            DocumentKind::Skill => {
                is_in_skill && path.ends_with(&format!("/{}", reader.format.path))
            }
            _ => reader.format.path.extract_name(path).is_some(),
        };
        let kinds = |target| {
            [DocumentKind::Command, DocumentKind::Subagent, DocumentKind::Skill]
                .map(|kind| TargetFormat::list_all(target, kind))
        };
        let reader = targets()
            .flat_map(kinds)
            .flatten()
            .filter(reads)
            .min_by_key(|reader| !reader.format.native);
        let is_root = |target: &Target| {
            target.layouts.iter().any(|layout| layout.files.contains(&output.path))
        };
        let rule = |target: &'a Target| {
            Some(Dialect::Rule(
                target,
                target.get_output_rule_directory().filter(|r| r.locate_rule(path).is_some())?,
            ))
        };
        if targets().any(is_root) || self.agents.classify_path(path) == Some(FileKind::Root) {
            return Some(Dialect::Root);
        }

        reader
            .map(Dialect::Form)
            .or_else(|| enabled(self.loaded).find_map(rule))
            .or_else(|| targets().next().map(Dialect::Plain))
    }

    fn adopt_fields(
        &mut self,
        path: &ProjectPath,
        origin: Option<&Origin>,
        dialect: Dialect<'a>,
        versions: &Versions,
    ) -> Result<(), Reason> {
        let target = match dialect {
            _ if versions.changed()?.is_empty() => return Ok(()),
            Dialect::Rule(target, _)
            | Dialect::Plain(target)
            | Dialect::Form(TargetFormat { target, .. }) => target,
            Dialect::Root => return Ok(()),
        };
        let changed = versions.changed()?.into_iter().filter_map(|key| versions.edited.get(key));
        changed.filter(|value| !value.is_string()).try_for_each(check_secrets)?;
        let document = self.document(origin)?;
        let (file, parsed) = self.source_file(&document.origin)?;
        let mut header =
            Header { fields: parsed.fields.clone(), document, target, names: &self.names };
        match dialect {
            Dialect::Rule(_, rules) => header.adopt_rule(rules, versions)?,
            Dialect::Form(reader) => header.adopt_form(reader, versions)?,
            _ if versions.changed()? == ["description"] => {
                header.adopt_description(
                    versions.base.get("description"),
                    versions.edited.get("description"),
                )?;
            }
            _ => return Err("of this file's frontmatter, only `description` has a source".into()),
        }
        let mut fields = header.fields;
        fields.retain(|key, value| {
            self.names.get_canonical_name(key).is_none() || *value != serde_json::json!({})
        });
        self.write(
            document.origin.as_str(),
            text::with_fields(&file, &parsed, &fields).into_bytes(),
            None,
            path,
        )
    }

    fn adopt_text(
        &mut self,
        path: &ProjectPath,
        origin: Option<&Origin>,
        dialect: Dialect,
        texts: &Texts,
    ) -> Result<(), Reason> {
        let document = self.document(origin)?;
        if origin != Some(&document.origin) {
            return Err(EDITS_INSTRUCTIONS.into());
        } else if texts.edited.is_empty() {
            return Err(format!("it removes all of {}; delete that file instead", document.origin));
        }
        let expected = text::merge(texts.base, texts.edited, texts.current).ok_or(CONFLICT)?;
        let unspelled = self.unspell(
            &expected,
            path,
            dialect,
            document.origin.as_str(),
            document.directory.as_ref(),
        );
        let (own, instructions) = document.body.text.split_at(document.end_of_own_text());
        // Markdown comes segment by segment, but a text under a key comes with its instructions.
        let is_whole = matches!(dialect, Dialect::Form(reader) if reader.format.syntax != FileSyntax::Markdown);
        let instructions = if is_whole { instructions } else { "" };
        let source = own.to_owned() + instructions;
        let body = text::in_source_spelling(&source, texts.current, &expected, &unspelled);
        let body = body.strip_suffix(instructions).ok_or(EDITS_INSTRUCTIONS)?;
        // Another output's edit may have gone into this source already.
        let (file, parsed) = self.source_file(&document.origin)?;
        let so_far = Body::from_text(&file[parsed.body_start..]).text;
        let body = text::merge(own, body, &so_far)
            .ok_or("another file has a different edit of the same lines")?;
        self.write(
            document.origin.as_str(),
            text::with_body(&file, &parsed, &body).into_bytes(),
            None,
            path,
        )
    }

    /// Text from the output `path`, as the file `source` must spell it.
    fn unspell(
        &self,
        text: &str,
        path: &ProjectPath,
        dialect: Dialect,
        source: &str,
        nested: Option<&ProjectPath>,
    ) -> String {
        let (text, imports_from) = match dialect {
            Dialect::Form(reader) => (document::decode_body(reader, text).0, ""),
            Dialect::Root | Dialect::Rule(_, RuleDirectory { imports: true, .. }) => {
                (text.to_owned(), path.folder())
            }
            _ => (text.to_owned(), ""),
        };
        let exists = &|path: &ProjectPath| path.on_disk(self.project.root()).exists();
        let is_package = matches!(dialect, Dialect::Form(reader) if reader.kind == DocumentKind::Skill)
            && source.ends_with("/SKILL.md");
        let marked = links::mark(
            &text,
            &Site { directory: path.folder(), imports_from, is_package, exists },
        );
        links::spell(&marked, source, nested, &|_| None)
    }

    /// Appends to the root that the file holds, or else to the project's.
    fn add_to_root(
        &mut self,
        output: &Output,
        segments: &[Segment],
        added: &str,
    ) -> Result<(), Reason> {
        let added = strip_markers(added);
        if added.is_empty() {
            return Ok(());
        }
        // In a private project, every output is personal.
        let is_personal = output.personal
            && (!self.loaded.sources.is_private
                || self.loaded.catalog.list_personal_files().contains(&output.path));
        let roots = || {
            self.loaded
                .sources
                .documents
                .iter()
                .filter(|d| d.kind == DocumentKind::Root && d.personal == is_personal)
        };
        let is_here = |root: &&Document| {
            segments.iter().any(|segment| segment.origin.as_ref() == Some(&root.origin))
        };
        let root = roots().filter(is_here).min_by_key(|root| {
            root.directory.as_ref().map_or("", ProjectPath::as_str) != output.path.folder()
        });
        let root = root.filter(|root| {
            root.directory.is_none()
                || root.directory.as_ref().map(ProjectPath::as_str) == Some(output.path.folder())
        });
        let root = root.or_else(|| roots().find(|root| root.directory.is_none()));
        if let Some(root) =
            root.filter(|root| output.targets.iter().any(|name| !root.audience.includes(name)))
        {
            return Err(format!(
                "new text would go into {}, which is not for this file's agents",
                root.origin
            ));
        }
        let layer = if is_personal { crate::base::layout::LOCAL } else { STANDARDS };
        let source = root
            .map_or_else(|| Origin::new(format!("{layer}/root.md")), |root| root.origin.clone());
        self.check_local(&source)?;
        let (file, parsed) = self.source_file(&source)?;
        let added = self.unspell(
            &added,
            &output.path,
            Dialect::Root,
            source.as_str(),
            root.and_then(|root| root.directory.as_ref()),
        );
        let body = Body::from_text(&file[parsed.body_start..]).text;
        // The same text may have been added to a second root file.
        let is_there = format!("\n{body}").ends_with(&format!("\n{added}"));
        let body =
            if is_there { body.to_string() } else { strip_markers(&format!("{body}\n{added}")) };
        self.write(
            source.as_str(),
            text::with_body(&file, &parsed, &body).into_bytes(),
            None,
            &output.path,
        )
    }
}

fn shifted(segment: &RecordedPiece, by: usize) -> std::ops::Range<usize> {
    segment.range.start.saturating_sub(by)..segment.range.end.saturating_sub(by)
}
