//! Reads one `standards/` directory: which file is what, and which files belong to a skill.

use std::collections::{BTreeMap, HashMap, HashSet};

use globset::{GlobSet, GlobSetBuilder};
use rayon::prelude::*;

use super::header::Draft;
use super::listing::Listed;
use super::text_file::TextFile;
use super::tree::Listing;
use super::{Tree, guidelines, header, mcp, policy};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::ROOT_DIRECTORY;
use crate::base::path::{ProjectPath, list_ancestors};
use crate::base::text::normalize_document_name;
use crate::format::glob;
use crate::format::glob::GlobDialect;
use crate::model::output::Origin;
use crate::model::{Body, Document, DocumentKind, McpServer, Policy, SupportingFile, TargetNames};

/// Below this many files, starting threads costs more than it saves.
const PARALLEL_FROM: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Layer {
    /// Each with its path below the layer's directory.
    pub drafts: Vec<(String, Draft)>,
    pub servers: Vec<McpServer>,
    pub policy: Policy,
    pub linked: Vec<ProjectPath>,
    pub problems: Vec<Diagnostic>,
}

pub(super) struct LayerReader<'a> {
    pub names: &'a TargetNames,
    ignored: GlobSet,
}

/// A document's file and its supporting files, each with its path below the layer's directory.
type Unit<'a> = (Entry<'a>, Vec<Entry<'a>>);
type Entry<'a> = (&'a str, &'a Listed);

impl<'a> LayerReader<'a> {
    /// `ignore` is `.stdaiignore`: whole-path globs, of which an invalid one matches nothing.
    pub fn new(names: &'a TargetNames, ignore: Option<&TextFile>) -> Self {
        let mut ignored = GlobSetBuilder::new();
        let lines = ignore.into_iter().flat_map(|file| file.text.lines()).map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            // `dir/**` also names the directory, so that it is not walked.
            let patterns = [Some(line), line.strip_suffix("/**")].into_iter().flatten();
            for glob in patterns.flat_map(|line| glob::compile(line, GlobDialect::Anchored)) {
                ignored.add(glob);
            }
        }
        Self { names, ignored: ignored.build().unwrap_or_default() }
    }

    /// Reads a `standards/` directory, or one type's directory such as `skills/` on its own.
    pub fn read(&self, tree: &Tree, directory: &str) -> Layer {
        let (parent, name) = directory.rsplit_once('/').unwrap_or(("", directory));
        let top =
            if DocumentKind::from_directory_name(name).is_some() { parent } else { directory };
        let is_ignored = |path: &str| {
            let path = path[top.len()..].trim_start_matches('/');
            path != "mcp.json" && self.ignored.is_match(path)
        };
        self.read_listed(tree, top, tree.list(directory, &is_ignored))
    }

    /// Reads only the default guidelines in a `languages/` directory.
    pub fn read_defaults(&self, tree: &Tree, directory: &str) -> Layer {
        let mut listing = tree.list(directory, &|_| false);
        listing.files.retain(|file| file.path.as_str().ends_with(guidelines::DEFAULTS));
        self.read_listed(tree, directory.rsplit_once('/').map_or("", |(top, _)| top), listing)
    }

    fn read_listed(&self, tree: &Tree, directory: &str, listing: Listing) -> Layer {
        let mut layer =
            Layer { linked: listing.linked, problems: listing.problems, ..Layer::default() };
        let entries =
            listing.files.iter().filter_map(|file| Some((file.path.below(directory)?, file)));
        let mut units = Vec::new();
        for unit in group_skills(entries.collect()) {
            let (name, listed) = unit.0;
            if name == "mcp.json" {
                let read = tree.read_text(listed).map(|file| mcp::read(&file, self.names));
                let (servers, problems) = read.unwrap_or_else(|error| (Vec::new(), vec![error]));
                layer.servers = servers;
                layer.problems.extend(problems);
            } else if policy::FILES.contains(&name) {
                let read =
                    tree.read_text(listed).map(|file| layer.policy.read(name, &file, self.names));
                layer.problems.extend(read.unwrap_or_else(|error| vec![error]));
            } else if markdown_stem(name).is_some() {
                units.push(unit);
            } else if let Some(expected_name) = suggest_name(name) {
                let origin = tree.origin(listed.path.as_str());
                let warning = Diagnostic::warning(
                    DiagnosticCode::UnreadFile,
                    format!("{origin} is not read"),
                );
                layer.problems.push(
                    warning
                        .at(Location::file(origin))
                        .help(format!("rename it to {expected_name}")),
                );
            }
        }
        let read = |unit: &Unit| self.document(tree, unit);
        let read: Vec<_> = match units.len() < PARALLEL_FROM {
            true => units.iter().map(read).collect(),
            false => units.par_iter().map(read).collect(),
        };
        for (((name, _), _), (draft, problems)) in units.iter().zip(read) {
            layer.drafts.extend(draft.map(|draft| (name.to_string(), draft)));
            layer.problems.extend(problems);
        }
        layer.problems.extend(duplicates(&layer.drafts));
        layer
    }

    fn document(&self, tree: &Tree, unit: &Unit) -> (Option<Draft>, Vec<Diagnostic>) {
        let ((name, listed), supporting) = unit;
        let origin = tree.origin(listed.path.as_str());
        let found = from_path(name, origin).and_then(|found| {
            let file = tree.read_text(listed)?;
            reject_symlink_placeholder(tree, listed, &file)?;
            Ok((found, file))
        });
        let (mut draft, mut problems) = match found {
            Ok((document, file)) => header::read(document, file, self.names),
            Err(error) => return (None, vec![error]),
        };
        let folder_length = name.rfind('/').map_or(0, |at| at + 1);
        for (name, listed) in supporting {
            match supporting_file(tree, listed, &name[folder_length..]) {
                Ok(file) => draft.document.files.push(file),
                Err(error) => problems.push(error),
            }
        }
        (Some(draft), problems)
    }
}

/// Fails if `file` is only the relative path of another file, as a symlink is in a zip archive.
fn reject_symlink_placeholder(
    tree: &Tree,
    listed: &Listed,
    file: &TextFile,
) -> Result<(), Diagnostic> {
    let TextFile { origin, text } = file;
    let is_path = text.contains('.') && !text.contains('\n');
    let destination = is_path.then(|| ProjectPath::resolve(listed.real.folder(), text)).flatten();
    let Some(destination) = destination.filter(|path| tree.is_file(path)) else { return Ok(()) };
    let message = format!("{origin} is a symlink to {destination} that was checked out as text");
    let error = Diagnostic::error(DiagnosticCode::UnreadableSource, message);
    Err(error
        .at(Location::file(origin))
        .help(format!("restore the symlink, or copy {destination} over it")))
}

/// The name or extension under which a file that is not read would be a source.
fn suggest_name(name: &str) -> Option<&'static str> {
    let folded = name.trim_start_matches('.').to_lowercase().replace(".jsonc", ".json");
    let mut known = policy::FILES.into_iter().chain(["mcp.json"]);
    folded.ends_with(".mdc").then_some(".md").or_else(|| known.find(|known| *known == folded))
}

/// Gives every file below a `SKILL.md` to the outermost such skill.
fn group_skills(entries: Vec<Entry>) -> Vec<Unit> {
    let packages: HashSet<_> = entries.iter().filter_map(|(name, _)| package_of(name)).collect();
    let mut units = BTreeMap::<&str, Vec<Entry>>::new();
    for entry @ (name, _) in entries {
        let key =
            list_ancestors(name).find(|directory| packages.contains(directory)).unwrap_or(name);
        units.entry(key).or_default().push(entry);
    }
    let split = |(key, mut files): (&str, Vec<_>)| {
        let main = files.iter().position(|(name, _): &Entry| package_of(name) == Some(key));
        (files.remove(main.unwrap_or(0)), files)
    };
    units.into_iter().map(split).collect()
}

/// The skill's directory, if `name` is its `SKILL.md`.
pub(super) fn package_of(name: &str) -> Option<&str> {
    let (directory, file) = name.rsplit_once('/')?;
    let in_skills = directory.strip_prefix("external/").unwrap_or(directory).starts_with("skills/");
    (in_skills && file.eq_ignore_ascii_case("SKILL.md")).then_some(directory)
}

/// Whether reading a layer could ever look at this file.
pub(super) fn could_be_source(path: &str) -> bool {
    markdown_stem(path).is_some()
        || path.ends_with(".mdc")
        || path
            .split('/')
            .any(|part| matches!(part, "skills" | "mcp.json") || policy::FILES.contains(&part))
}

pub(super) fn markdown_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

/// A document with the kind, name and directory that its path below `standards/` gives it.
fn from_path(path: &str, origin: Origin) -> Result<Document, Diagnostic> {
    portable(path, &origin)?;
    let stem = package_of(path).or(markdown_stem(path)).unwrap_or(path);
    let parts: Vec<_> = stem.split('/').collect();
    let is = |part: &str, word: &str| part.eq_ignore_ascii_case(word);
    let (kind, name, directory) = match &parts[..] {
        [root] if is(root, "root") => (DocumentKind::Root, "root".into(), None),
        [nested, directory @ .., root]
            if is(nested, "nested") && is(root, "root") && !directory.is_empty() =>
        {
            (DocumentKind::Root, "root".into(), Some(nested_folder(&directory.join("/"), &origin)?))
        }
        ["external", "guidelines", rest @ ..] if !rest.is_empty() => {
            (DocumentKind::Rule, rest.join("/"), None)
        }
        _ => {
            let typed = stem.strip_prefix("external/").unwrap_or(stem).split_once('/');
            let typed = typed.and_then(|(directory, rest)| {
                Some((DocumentKind::from_directory_name(directory)?, rest))
            });
            let (kind, name) = typed.unwrap_or((DocumentKind::Rule, stem));
            (kind, name.into(), None)
        }
    };
    let name = normalize_document_name(&name);
    portable(&name, &origin)?;
    Ok(Document { directory, ..Document::new(kind, name, origin, Body::default()) })
}

fn nested_folder(directory: &str, origin: &Origin) -> Result<ProjectPath, Diagnostic> {
    if directory.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(ROOT_DIRECTORY)) {
        let message = format!("{origin} would write into {ROOT_DIRECTORY}/, among the sources");
        let error =
            Diagnostic::error(DiagnosticCode::OutputInSources, message).at(Location::file(origin));
        return Err(error.help("put the text in a rule with `globs` instead"));
    }
    portable(directory, origin)
}

fn supporting_file(
    tree: &Tree,
    listed: &Listed,
    below_skill: &str,
) -> Result<SupportingFile, Diagnostic> {
    let origin = tree.origin(listed.path.as_str());
    let below_skill = portable(below_skill, &origin)?;
    let file = tree.read(listed)?;
    tree.check_merged(listed, &file.bytes)?;
    Ok(SupportingFile { path: below_skill, origin, bytes: file.bytes, executable: file.executable })
}

fn portable(path: &str, origin: &Origin) -> Result<ProjectPath, Diagnostic> {
    ProjectPath::portable(path).map_err(|error| error.diagnostic().at(Location::file(origin)))
}

fn duplicates(drafts: &[(String, Draft)]) -> Vec<Diagnostic> {
    let mut seen = HashMap::new();
    let clashes = drafts.iter().filter_map(|(_, Draft { document, .. })| {
        let first = seen.insert(document.id().to_lowercase(), &document.origin)?;
        let (noun, name, second) = (document.kind.noun(), &document.name, &document.origin);
        let message = format!("{first} and {second} are both the {noun} `{name}`");
        let error = Diagnostic::error(DiagnosticCode::DuplicateName, message)
            .label(Location::file(first), "named here")
            .label(Location::file(second), "and again here");
        Some(error.help("rename one of them, or give it another `name`"))
    });
    clashes.collect()
}
