//! Language guidelines: defaults, the team's file and one run's overrides, merged by section.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::layer::Layer;
use super::merge::{Change, Section};
use super::stack::{Sections, Stacked};
use super::text_file::TextFile;
use super::{Sources, Tree, conflicts, merge};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::CONFIG;
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::format::frontmatter;
use crate::format::glob::Scope;
use crate::model::output::Origin;
use crate::model::{Activation, Body, Document, DocumentKind, LanguageSettings, OriginKind};

struct Language {
    name: &'static str,
    title: &'static str,
    aliases: &'static [&'static str],
    globs: &'static str,
    defaults: &'static str,
}

macro_rules! language {
    ($name:literal, $title:literal, $aliases:expr, $globs:literal) => {
        Language {
            name: $name,
            title: $title,
            aliases: &$aliases,
            globs: $globs,
            defaults: include_str!(concat!($name, ".md")),
        }
    };
}

const LANGUAGES: [Language; 6] = [
    language!("csharp", "C#", ["c#", "cs", "dotnet"], "*.cs"),
    language!("go", "Go", ["golang"], "*.go"),
    language!("java", "Java", [], "*.java"),
    language!("python", "Python", ["py"], "*.{py,pyi}"),
    language!("rust", "Rust", ["rs"], "*.rs"),
    language!("typescript", "TypeScript", ["ts"], "*.{ts,tsx,mts,cts}"),
];

/// What follows `languages/NAME` in a source.
pub(super) const DEFAULTS: &str = "/defaults/coding-guidelines.md";
const OVERRIDES: &str = "## Overrides\n\nThese take precedence over every other section.\n\n";

/// The files that guidelines are merged from, by language, each with the start of its body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Languages {
    defaults: BTreeMap<String, (Arc<TextFile>, usize)>,
    team: BTreeMap<String, (Arc<TextFile>, usize)>,
}

/// One language's merged guidelines, and what each layer did.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Guidelines {
    pub language: String,
    pub text: String,
    pub defaults: Option<Origin>,
    pub team: Option<Origin>,
    /// Headings. The text before the first one is called `(introduction)`.
    pub kept: Vec<String>,
    pub replaced: Vec<String>,
    pub added: Vec<String>,
    pub overrides: Option<String>,
    #[serde(skip)]
    pub contradictions: Vec<Diagnostic>,
}

impl Languages {
    /// Takes each `languages/NAME/defaults/coding-guidelines.md` out of a layer's documents.
    pub(super) fn take_defaults(&mut self, layer: &mut Layer) {
        layer.drafts.retain(|(path, draft)| {
            let rest = path.strip_prefix("languages/");
            let name = rest.and_then(|rest| rest.strip_suffix(DEFAULTS));
            let defaults = (draft.file.clone(), draft.body_start);
            name.map(|name| self.defaults.insert(canonical(name), defaults)).is_none()
        });
    }

    fn defaults(&self, language: &str) -> Option<(Arc<TextFile>, usize)> {
        self.defaults.get(language).cloned().or_else(|| {
            let path = format!("languages/{language}");
            let origin = Origin::from(OriginKind::SourceFile { source: "ruleform", path: &path });
            Some((Arc::new(TextFile { origin, text: built_in(language)?.defaults.into() }), 0))
        })
    }

    fn sections(&self, language: &str) -> Result<Vec<Section>, Diagnostic> {
        let split = |(file, start): &(_, usize)| merge::split(file, *start);
        let mut sections = self.defaults(language).as_ref().map_or(Ok(Vec::new()), split)?;
        merge::merge(&mut sections, self.team.get(language).map_or(Ok(Vec::new()), split)?);
        Ok(sections)
    }
}

impl Sources {
    /// `instructions` become the first section. A language needs no table in the config.
    pub fn guidelines(
        &self,
        name: &str,
        instructions: Option<&str>,
    ) -> Result<Guidelines, Diagnostic> {
        let language = canonical(name);
        let mut sections = self.languages.sections(&language)?;
        if sections.is_empty() && !self.config.languages.contains_key(&language) {
            return Err(unknown_language(name));
        }
        let headings = |change| {
            let changed = sections.iter().filter(|section| section.change == change);
            changed.map(|s| s.heading.as_deref().unwrap_or("(introduction)").into()).collect()
        };
        let [kept, replaced, added] = [Change::Kept, Change::Replaced, Change::Added].map(headings);
        let overrides = instructions.map(str::trim).filter(|text| !text.is_empty());
        if let Some(text) = overrides {
            let file = Arc::new(TextFile::inline(&format!("{OVERRIDES}{text}")));
            let (heading, range) = (Some("Overrides".into()), 0..file.text.len());
            let first = sections.partition_point(|section| section.heading.is_none());
            let section =
                Section { heading, file, range, change: Change::Added, layer: usize::MAX };
            sections.insert(first, section);
        }
        let contradictions = conflicts::settle(&mut sections);
        let mut document =
            Document::new(DocumentKind::Rule, "", OriginKind::Empty.into(), Body::default());
        document.set_sections(&sections);
        Ok(Guidelines {
            text: document.body.text.to_string(),
            defaults: self.languages.defaults(&language).map(|(file, _)| file.origin.clone()),
            team: self.languages.team.get(&language).map(|(file, _)| file.origin.clone()),
            overrides: overrides.map(String::from),
            contradictions,
            language,
            kept,
            replaced,
            added,
        })
    }

    /// A rule for each language in the config.
    pub(super) fn read_guidelines(&mut self, tree: &Tree) -> Vec<Stacked> {
        let languages = self.config.languages.clone();
        let rule = |(language, settings): (String, LanguageSettings)| {
            let read = self.read_team_file(tree, &language, &settings);
            let sections = self.check(read.and_then(|()| self.languages.sections(&language)))?;
            let top = sections.iter().max_by_key(|section| section.layer)?.file.origin.clone();
            let title = built_in(&language).map_or(language.as_str(), |known| known.title);
            let document = Document {
                description: format!("{title} coding guidelines"),
                activation: Activation::Paths(settings.scope),
                ..Document::new(
                    DocumentKind::Rule,
                    format!("{language}-guidelines"),
                    top,
                    Body::default(),
                )
            };
            Some(Stacked { document, sections: Sections::Merged(sections) })
        };
        languages.into_iter().filter_map(rule).collect()
    }

    fn read_team_file(
        &mut self,
        tree: &Tree,
        language: &str,
        settings: &LanguageSettings,
    ) -> Result<(), Diagnostic> {
        let path = settings.guidelines.as_ref();
        match path.map(|path| tree.open(path.as_str())).transpose()?.flatten() {
            Some(file) => {
                let header = frontmatter::parse(&file.text);
                let start =
                    header.map_err(|e| e.to_diagnostic(&file.origin, &file.text))?.body_start;
                self.languages.team.insert(language.into(), (Arc::new(file), start));
                let found = path.and_then(|path| tree.find(path.as_str()).ok()?);
                self.borrowed.extend(found.map(|file| file.real));
                Ok(())
            }
            None if !settings.is_mandatory => Ok(()),
            None => {
                let path = path.map_or("the `guidelines` file", ProjectPath::as_str);
                let message = format!("{path} is missing, and mandatory for `{language}`");
                let error = Diagnostic::error(DiagnosticCode::MissingGuidelines, message);
                Err(error.at(Location::file(CONFIG)).help("add it, or drop `mandatory_guidelines`"))
            }
        }
    }
}

/// The one name of a language, in lower case.
pub(super) fn canonical(name: &str) -> String {
    let name = name.to_lowercase();
    let known = LANGUAGES.iter().find(|known| known.aliases.contains(&name.as_str()));
    known.map_or(name, |known| known.name.into())
}

/// The files of a language: those that the config names, or else the built-in ones.
pub(super) fn scope(language: &str, globs: &[String]) -> Result<Scope, Diagnostic> {
    let globs = match built_in(language) {
        _ if !language.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
            return Err(unknown_language(language).help("use letters, digits and hyphens"));
        }
        _ if !globs.is_empty() => globs.iter().map(String::as_str).collect(),
        Some(known) => vec![known.globs],
        None => {
            return Err(unknown_language(language));
        }
    };
    Scope::parse(globs).map_err(super::header::invalid_glob)
}

fn built_in(language: &str) -> Option<&'static Language> {
    LANGUAGES.iter().find(|known| known.name == language)
}

fn unknown_language(name: &str) -> Diagnostic {
    let names = LANGUAGES.map(|known| known.name);
    let others = || format!("use {}, or give [languages.{name}] its `globs`", names.join(", "));
    Diagnostic::error(DiagnosticCode::UnknownLanguage, format!("`{name}` is not a known language"))
        .help(text::suggest_closest_match(name, names).unwrap_or_else(others))
}
