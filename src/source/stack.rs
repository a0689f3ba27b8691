//! Stacks the layers into the final documents and servers: named sources in name order, then
//! language guidelines, then the project's own files. The personal layer stands beside them.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use super::header::Draft;
use super::layer::{Layer, LayerReader};
use super::mentions::Resolver;
use super::merge::Section;
use super::steps::Instructions;
use super::text_file::TextFile;
use super::{LoadOptions, Sources, Tree, conflicts, merge, remote};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::{CONFIG, IGNORE_FILE, LOCAL, STANDARDS};
use crate::base::text;
use crate::model::output::Origin;
use crate::model::{Document, McpServer, Policy, TargetNames};

/// Fills `sources`, whose config is read. Errors go among its warnings.
pub(super) fn read(tree: &Tree, names: &TargetNames, options: &LoadOptions, sources: &mut Sources) {
    let ignore = sources.check(tree.open(IGNORE_FILE)).flatten();
    let reader = LayerReader::new(names, ignore.as_ref());
    let mut inherited = remote::layers(tree, &reader, options, sources);
    let may_lack_layers = sources.warnings.iter().any(Diagnostic::is_error);
    let (mut own, mut personal) = (reader.read(tree, STANDARDS), reader.read(tree, LOCAL));
    for layer in inherited.iter_mut().chain([&mut own]) {
        sources.languages.take_defaults(layer);
    }
    for layer in inherited.iter_mut().chain([&mut own, &mut personal]) {
        sources.warnings.append(&mut layer.problems);
        sources.borrowed.append(&mut layer.linked);
    }
    let guidelines = sources.read_guidelines(tree);

    let mut stack = Stack::default();
    inherited.into_iter().for_each(|layer| stack.add(layer));
    stack.documents.extend(guidelines.into_iter().map(|rule| (rule.document.id(), rule)));
    stack.disable(&sources.config.disable);
    stack.add(own);
    let personal = stack.personal(personal);
    // Without one of its layers, the stack's complaints would mislead.
    if !may_lack_layers {
        sources.warnings.append(&mut stack.problems);
    }
    sources.servers = take(&mut stack.servers).into_values().collect();
    sources.policy = take(&mut stack.policy);
    let resolver = stack.finish(tree, personal, sources);

    for document in &mut sources.documents {
        // Set only now, so that documents for different targets can share it.
        if let Some(serde_json::Value::String(name)) = document.fields.shift_remove("output_name") {
            document.name = name;
        }
    }
    sources.instructions = Instructions::read(tree, &sources.documents, &mut sources.warnings);
    for document in &mut sources.documents {
        sources.instructions.add_to(document);
        document.body.mentions = resolver.mentions(document);
    }
    sources.mentioned = resolver.into_probed_paths();
    let order = |d: &Document| (d.priority, d.name.clone(), d.origin.clone());
    sources.documents.sort_by_cached_key(order);
}

/// A document as the layers so far have made it.
#[derive(Debug)]
pub(super) struct Stacked {
    pub document: Document,
    pub sections: Sections,
}

#[derive(Debug)]
pub(super) enum Sections {
    /// One file's body, from this offset. It is cut up only if another extends it.
    Whole(Arc<TextFile>, usize),
    Merged(Vec<Section>),
}

#[derive(Default)]
struct Stack {
    /// By [`Document::id`].
    documents: BTreeMap<String, Stacked>,
    servers: BTreeMap<String, McpServer>,
    policy: Policy,
    /// Each file's place, as if its layer were the project's own, and its document's id.
    places: Vec<(Origin, String, String)>,
    problems: Vec<Diagnostic>,
}

impl Stack {
    fn add(&mut self, layer: Layer) {
        self.servers.extend(layer.servers.into_iter().map(|server| (server.name.clone(), server)));
        self.policy.append_layer(layer.policy);
        for (path, draft) in layer.drafts {
            let (id, origin) = (draft.document.id(), draft.document.origin.clone());
            let stacked = match self.documents.remove(&id) {
                _ if !draft.extends => {
                    let sections = Sections::Whole(draft.file, draft.body_start);
                    Ok(Stacked { document: draft.document, sections })
                }
                Some(lower) => extend(lower, draft),
                None => Err(cannot_extend(&draft, &format!("no lower layer has `{id}`"))),
            };
            match stacked {
                Ok(stacked) => drop(self.documents.insert(id.clone(), stacked)),
                Err(error) => self.problems.push(error),
            }
            self.places.push((origin, format!("{STANDARDS}/{path}"), id));
        }
    }

    fn disable(&mut self, ids: &[String]) {
        for id in ids {
            if self.documents.remove(id.trim_end_matches(".md")).is_none() {
                let help =
                    text::suggest_closest_match(id, self.documents.keys().map(String::as_str));
                let help = help.unwrap_or("write its folder and name, as in `rules/db`".into());
                let message = format!("`disable` names `{id}`, which no source supplies");
                let warning = Diagnostic::warning(DiagnosticCode::UnknownDocument, message);
                self.problems.push(warning.at(Location::file(CONFIG)).help(help));
            }
        }
    }

    /// Personal documents only add, so they never meet the team's. Each comes with its place.
    fn personal(&mut self, layer: Layer) -> Vec<(String, Document)> {
        let servers = layer.servers.first().map(|server| &server.origin);
        for origin in servers.into_iter().chain(layer.policy.list_origins()) {
            let message =
                "the personal layer cannot add MCP servers, hooks, permissions or ignored paths";
            let warning = Diagnostic::warning(DiagnosticCode::UnreadFile, message);
            let help = "put them in ~/.stdai/standards/ and run `ruleform apply --global`";
            self.problems.push(warning.at(Location::file(origin)).help(help));
        }
        let document = |(path, draft): (String, Draft)| {
            if draft.extends {
                self.problems.push(cannot_extend(&draft, "a personal document only adds text"));
            }
            (format!("{LOCAL}/{path}"), Document { personal: true, ..draft.document })
        };
        layer.drafts.into_iter().map(document).collect()
    }

    /// Hands the documents over, and says how their links are to be followed.
    fn finish<'a>(
        self,
        tree: &'a Tree,
        personal: Vec<(String, Document)>,
        sources: &mut Sources,
    ) -> Resolver<'a> {
        let mut resolver = Resolver::new(tree);
        for (origin, place, id) in self.places {
            if let Some(stacked) = self.documents.get(&id) {
                resolver.documents.insert(place.clone(), stacked.document.origin.clone());
                resolver.places.insert(origin, place);
            }
        }
        for Stacked { mut document, sections } in self.documents.into_values() {
            if let Sections::Merged(mut sections) = sections {
                sources.warnings.extend(conflicts::settle(&mut sections));
                document.set_sections(&sections);
            }
            sources.documents.push(document);
        }
        for (place, document) in personal {
            resolver.places.insert(document.origin.clone(), place);
            sources.documents.push(document);
        }
        resolver
    }
}

/// The upper file's sections and keys replace the lower one's, and the rest is inherited.
fn extend(lower: Stacked, upper: Draft) -> Result<Stacked, Diagnostic> {
    let mut sections = match lower.sections {
        Sections::Whole(file, start) => merge::split(&file, start)?,
        Sections::Merged(sections) => sections,
    };
    merge::merge(&mut sections, merge::split(&upper.file, upper.body_start)?);
    let (mut document, stated, upper) = (lower.document, upper.stated, upper.document);
    document.origin = upper.origin;
    if stated.priority {
        document.priority = upper.priority;
    }
    if stated.audience {
        document.audience = upper.audience;
    }
    if stated.activation {
        document.activation = upper.activation;
    }
    if !upper.description.is_empty() {
        document.description = upper.description;
    }
    document.fields.extend(upper.fields);
    document.overrides.extend(upper.overrides);
    let files = take(&mut document.files).into_iter().chain(upper.files);
    let files: BTreeMap<_, _> = files.map(|file| (file.path.clone(), file)).collect();
    document.files = files.into_values().collect();
    Ok(Stacked { document, sections: Sections::Merged(sections) })
}

fn cannot_extend(draft: &Draft, reason: &str) -> Diagnostic {
    let message = format!("{} cannot extend anything: {reason}", draft.file.origin);
    let line = draft.file.text.find("\nextends").map_or(0, |at| at + 1);
    Diagnostic::error(DiagnosticCode::NothingToExtend, message)
        .at(draft.file.locate(line..draft.body_start))
        .help("give it the type and name of an inherited document, or remove `extends`")
}
