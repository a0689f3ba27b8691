//! Reads one agent file into a document.

use serde_json::Value;

use crate::base::path::{ProjectPath, list_ancestors};
use crate::base::text::normalize_document_name;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::import::account::{Account, Place};
use crate::import::dialect;
use crate::import::dialect::links::Site;
use crate::import::dialect::{form, links};
use crate::import::original::{Attachment, Original};
use crate::import::repository::{Reason, Repository};
use crate::model::{DocumentKind, TargetNames};
use crate::target::dialect::document::TargetFormat;
use crate::target::dialect::marker::strip_markers;
use crate::target::dialect::{document, rule};
use crate::target::{RuleDirectory, Target};

/// Folders whose agent files are material for tests or for other projects.
const SAMPLE_FOLDERS: [&str; 6] =
    ["fixtures", "__fixtures__", "testdata", "test-data", "template", "templates"];

/// A document in a shared file: its place, its name, and its fields and text.
type Element = (Place, String, Result<(Fields, String), Reason>);

pub struct Files<'r, 'a> {
    pub repository: &'r Repository<'a>,
    pub names: &'r TargetNames,
}

impl<'a> Files<'_, 'a> {
    pub fn root(&self, path: &ProjectPath, directory: &str) -> Result<Original<'a>, Reason> {
        self.check_folder(directory)?;
        let text = strip_markers(&self.repository.text(path)?);
        let text = self.mark(&text, path, None, false);
        let directory =
            (!directory.is_empty()).then(|| ProjectPath::portable(directory)).transpose();
        let directory = directory.map_err(|error| error.to_string())?;
        Ok(Original {
            directory,
            ..Original::new(Place::file(path), DocumentKind::Root, "root", text)
        })
    }

    pub fn rule(
        &self,
        path: &ProjectPath,
        (directory, name): (&str, &str),
        rules: &RuleDirectory,
    ) -> Result<Original<'a>, Reason> {
        self.check_folder(directory)?;
        let text = self.repository.text(path)?;
        let parsed = frontmatter::parse(&text).map_err(|error| error.message)?;
        let header = rule::decode(rules, directory, &parsed.fields)?;
        dialect::probe(DocumentKind::Rule, &header.source, self.names)?;
        let body = strip_markers(&text[parsed.body_start..]);
        let text = self.mark(&body, path, (!rules.imports).then_some(""), false);
        let name = [directory, name].join("/");
        let original = Original::new(
            Place::file(path),
            DocumentKind::Rule,
            name.trim_start_matches('/'),
            text,
        );
        Ok(Original { header: header.source, native: header.overrides, ..original })
    }

    /// A command or a subagent, from the file that holds its text.
    pub fn document(
        &self,
        path: &ProjectPath,
        name: &str,
        reader: TargetFormat<'a>,
    ) -> Result<Original<'a>, Reason> {
        let (native, body) =
            document::parse_file(reader.format, path, &self.repository.text(path)?)?;
        let needs_fields = reader.format.fields.values().any(|rule| rule.required);
        if native.is_empty()
            && needs_fields
            && reader.kind == DocumentKind::Subagent
            && reader.format.native
        {
            return Err("it has no frontmatter, so it is no subagent".into());
        }
        Ok(self.assemble(Place::file(path), name, reader, (native, body)))
    }

    /// Each command or subagent that an agent keeps in a list or table of a shared file.
    pub fn listed(&self, reader: TargetFormat<'a>) -> Vec<Element> {
        let form = reader.format;
        let (Some(list), Ok(path)) = (&form.list, form.path.expand("")) else { return Vec::new() };
        let bytes =
            self.repository.tree.get(path.as_str()).and_then(|_| self.repository.bytes(&path).ok());
        let file = bytes.and_then(|(bytes, _)| ConfigFileEditor::parse(&path, Some(&bytes)).ok());
        let held =
            file.as_ref().and_then(|file| list.iter().try_fold(file.value(), |v, key| v.get(key)));
        let elements: Vec<(String, EntryAddress, &Value)> = match (held, &form.known_by) {
            (Some(Value::Array(items)), Some(field)) => {
                let named =
                    items.iter().filter_map(|item| Some((item[field].as_str()?.to_owned(), item)));
                let slot = |name: &String| EntryAddress::Named {
                    list: list.clone(),
                    field: field.clone(),
                    name: name.clone(),
                };
                named.map(|(name, item)| (name.clone(), slot(&name), item)).collect()
            }
            (Some(Value::Object(table)), None) => {
                let slot =
                    |name: &String| EntryAddress::Key([list.clone(), vec![name.clone()]].concat());
                table.iter().map(|(name, item)| (name.clone(), slot(name), item)).collect()
            }
            _ => Vec::new(),
        };
        let element = |(name, slot, value): (String, EntryAddress, &Value)| {
            let label = format!("{} \"{name}\"", reader.kind.noun());
            (Place::entry(&path, label, slot, value), name, document::split_body(form, value))
        };
        elements.into_iter().map(element).collect()
    }

    pub fn assemble(
        &self,
        place: Place,
        name: &str,
        reader: TargetFormat<'a>,
        (native, body): (Fields, String),
    ) -> Original<'a> {
        let mut header = form::decode_header(reader, &native, self.names);
        let (body, arguments) = document::decode_body(reader, &body);
        if !arguments.is_empty() {
            header.insert("arguments".into(), arguments.into());
        }
        // Other texts call a subagent by the name in its frontmatter.
        let stated = native.get("name").and_then(Value::as_str).filter(|stated| {
            let is_plain = normalize_document_name(stated) == *stated && !stated.contains('/');
            reader.kind == DocumentKind::Subagent
                && reader.format.native
                && is_plain
                && ProjectPath::portable(stated).is_ok()
        });
        let text = self.mark(&body, &place.path, Some(""), reader.kind == DocumentKind::Skill);
        let original = Original::new(place, reader.kind, stated.unwrap_or(name), text);
        Original { header, native, reader: Some(reader), ..original }
    }

    /// Adds the fields that the agent keeps apart from the text, in a second form.
    pub fn add_companions(&self, original: &mut Original<'a>) {
        let Some(own) = original.reader else { return };
        for reader in TargetFormat::list_all(own.target, own.kind).filter(|r| !r.format.has_body())
        {
            let found = match &reader.format.list {
                Some(_) => {
                    let mut elements = self.listed(reader).into_iter();
                    elements
                        .find(|(_, name, _)| *name == original.name)
                        .map(|(place, _, read)| (place, read))
                }
                None => reader.format.path.expand(&original.name).ok().map(|path| {
                    let read = self
                        .repository
                        .text(&path)
                        .and_then(|t| document::parse_file(reader.format, &path, &t));
                    (Place::file(&path), read)
                }),
            };
            let Some((place, Ok((native, _)))) = found else { continue };
            original.header.extend(form::decode_header(reader, &native, self.names));
            original.places.push(place);
            if reader.is_main() {
                (original.reader, original.native) = (Some(reader), native);
            }
        }
    }

    /// Every agent reads skills in the source's vocabulary, so any skill is read as a native one.
    pub fn skill(
        &self,
        path: &ProjectPath,
        target: Option<&'a Target>,
    ) -> Result<Original<'a>, Reason> {
        let mut readers = self
            .repository
            .catalog
            .all()
            .flat_map(|t| TargetFormat::list_all(t, DocumentKind::Skill));
        let native =
            readers.find(|reader| reader.format.native).ok_or("no target describes skills")?;
        let own = target.and_then(|target| {
            TargetFormat::list_all(target, DocumentKind::Skill).find(TargetFormat::is_main)
        });
        let read = document::parse_file(native.format, path, &self.repository.text(path)?)?;
        let name = path.folder().rsplit('/').next().unwrap_or_default();
        let mut skill = self.assemble(Place::file(path), name, native, read);
        for (field, value) in
            own.iter().flat_map(|own| form::decode_header(*own, &skill.native, self.names))
        {
            skill.header.entry(field).or_insert(value);
        }
        Ok(Original { reader: own, ..skill })
    }

    /// Paths in a symlinked file count from where its bytes are, since that is where it was written.
    pub fn mark(
        &self,
        text: &str,
        path: &ProjectPath,
        imports_from: Option<&str>,
        is_package: bool,
    ) -> String {
        let real = self
            .repository
            .resolve_placeholder(path)
            .or_else(|| self.repository.real(path.as_str()))
            .unwrap_or_else(|| path.clone());
        let (directory, exists) =
            (real.folder(), &|path: &ProjectPath| self.repository.exists(path));
        links::mark(
            text,
            &Site {
                directory,
                imports_from: imports_from.unwrap_or(directory),
                is_package,
                exists,
            },
        )
    }

    pub fn mark_at_root(&self, text: &str) -> String {
        let exists = &|path: &ProjectPath| self.repository.exists(path);
        links::mark(text, &Site { directory: "", imports_from: "", is_package: false, exists })
    }

    fn check_folder(&self, directory: &str) -> Result<(), Reason> {
        let is_project = |above: &str| {
            self.repository.real(&format!("{above}/{}", crate::base::layout::CONFIG)).is_some()
        };
        if directory.is_empty() {
            Ok(())
        } else if directory.split('/').any(|name| SAMPLE_FOLDERS.contains(&name)) {
            Err("it lies among fixtures or templates".into())
        } else if self.repository.agents.may_contain_agent_files(directory) {
            Err("it lies in an agent's own folder, where it is no root file".into())
        } else if list_ancestors(&format!("{directory}/.")).any(is_project) {
            Err("it belongs to the project in its own folder".into())
        } else {
            Ok(())
        }
    }
}

/// The files beside a `SKILL.md`. One that may not be copied is accounted for.
pub fn attachments(
    repository: &Repository,
    skill: &ProjectPath,
    account: &mut Account,
) -> Vec<Attachment> {
    let read = |path: &ProjectPath| -> Result<_, Reason> {
        let below_skill = path.below(skill.folder()).unwrap_or_default().to_owned();
        ProjectPath::portable(&below_skill).map_err(|error| error.to_string())?;
        repository.check_shared(path)?;
        let (bytes, executable) = repository.bytes(path)?;
        Ok(Attachment { from: path.clone(), below_skill, bytes, executable })
    };
    let paths = repository.files_below(skill.folder()).filter(|path| *path != skill);
    paths.filter_map(|path| read(path).map_err(|reason| account.leave(path, reason)).ok()).collect()
}
