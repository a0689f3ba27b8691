//! Writes verifiers and lenses where each agent's code review reads them, and nowhere else.

use super::context::{Comment, Context, format_frame};
use super::outputs::Outputs;
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter::QuoteStyle;
use crate::format::{fields, frontmatter};
use crate::model::output::{Content, NoteKind, Output, Segment, SegmentKind};
use crate::model::{Activation, Document, DocumentKind};
use crate::target::{CheckFiles, GlobStyle, Target};

pub fn render_checks(context: &Context, outputs: &mut Outputs) {
    for target in &context.targets {
        let Some(files) = &target.checks else { continue };
        let documents = context.sources.documents.iter();
        // Review runs on a server, which has no personal files.
        let checks = documents.filter(|document| {
            document.kind == DocumentKind::Check
                && !document.personal
                && document.audience.includes(&target.name)
        });
        let checks: Vec<_> = checks.collect();
        for (caveat, check) in
            files.caveat.iter().flat_map(|caveat| checks.iter().map(move |check| (caveat, check)))
        {
            outputs.add_note(&target.name, NoteKind::Unsupported, caveat, Some(&check.origin));
        }
        let renderer = CheckRenderer { context, target, files };
        for group in checks.chunks(if files.is_one_file() { usize::MAX } else { 1 }) {
            let path = files.path.expand(&group[0].flat_name());
            let Some(path) = outputs.check_path(path, &group[0].origin) else { continue };
            let segments = if files.is_one_file() {
                renderer.render_sections(group, &path)
            } else {
                renderer.render_file(group[0], &path)
            };
            outputs.add_file(Output::new(
                path,
                vec![target.name.clone()],
                Content::from_segments(segments),
            ));
        }
    }
}

struct CheckRenderer<'a> {
    context: &'a Context<'a>,
    target: &'a Target,
    files: &'a CheckFiles,
}

impl CheckRenderer<'_> {
    fn render_sections(&self, checks: &[&Document], path: &ProjectPath) -> Vec<Segment> {
        let marker = self.format_marker(&format!("{STANDARDS}/checks/"));
        let title = format_frame("", &marker, "# Review checks", "");
        let sections = checks
            .iter()
            .flat_map(|check| self.render_body(check, "", &format!("\n## {}", check.name), path));
        std::iter::once(Segment::from_text(None, SegmentKind::Boilerplate, title))
            .chain(sections)
            .collect()
    }

    fn render_file(&self, check: &Document, path: &ProjectPath) -> Vec<Segment> {
        let fixed =
            self.files.fields.iter().map(|(key, value)| {
                (key.clone(), fields::substitute_name(value, &check.flat_name()))
            });
        let mut fields: Fields = fixed.collect();
        let description = check.get_description(&self.target.name);
        if self.files.description && !description.is_empty() {
            fields.insert("description".into(), description.into());
        }
        let mut styles = Vec::new();
        if let Some(field) = &self.files.globs {
            let scope = match check.get_activation(&self.target.name) {
                Activation::Paths(scope) => Some(scope),
                _ => None,
            };
            fields.insert(field.key.clone(), field.encode_scope(scope));
            styles.push((
                field.key.as_str(),
                if field.style == GlobStyle::Bare { QuoteStyle::Bare } else { QuoteStyle::Quoted },
            ));
        }
        if let Some(table) = check.overrides.get(&*self.target.name) {
            fields::apply_overrides(&mut fields, &table.fields);
        }
        let header = frontmatter::format_block_with_styles(&fields, &styles);
        let text =
            self.render_body(check, &header, &self.format_marker(check.origin.as_str()), path);
        std::iter::once(Segment::from_text(Some(&check.origin), SegmentKind::Fields, header))
            .chain(text)
            .collect()
    }

    /// The body of `check`, after `header`, `lead` and any part of its scope that no field
    /// expresses.
    fn render_body(
        &self,
        check: &Document,
        header: &str,
        lead: &str,
        path: &ProjectPath,
    ) -> [Segment; 2] {
        let mut preamble = String::new();
        if let Activation::Paths(scope) = check.get_activation(&self.target.name) {
            let globs = scope.to_globs();
            let has_field = self.files.globs.is_some() && !self.files.is_one_file();
            if !has_field || globs.iter().any(|glob| glob.starts_with('!')) {
                preamble += &format!("Applies only to changes in `{}`.\n\n", globs.join("`, `"));
            }
        }
        if check.is_lens() {
            preamble += "Judge the pull request as a whole.\n\n";
        }
        let body = self.context.relocate_body(check, path, &|_, _| None);
        [
            Segment::from_text(
                Some(&check.origin),
                SegmentKind::Boilerplate,
                format_frame(header, lead, &preamble, &body),
            ),
            Segment::from_text(Some(&check.origin), SegmentKind::Body, body),
        ]
    }

    fn format_marker(&self, source: &str) -> String {
        self.context.format_marker(source, std::slice::from_ref(&self.target.name), Comment::Html)
    }
}
