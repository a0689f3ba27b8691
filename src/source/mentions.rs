//! Finds what the links and `@word`s in a body point to, so that they survive a move.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::lookup::Lookup;
use super::{Tree, layer};
use crate::base::layout::{LOCAL, ROOT_DIRECTORY};
use crate::base::path::ProjectPath;
use crate::format::markdown;
use crate::model::output::Origin;
use crate::model::{Document, Mention, MentionKind};

pub(super) struct Resolver<'a> {
    tree: &'a Tree,
    lookup: RefCell<Lookup>,
    /// Where each file's links start from. A named source's files count as lying in `standards/`.
    pub places: HashMap<Origin, String>,
    /// The document that each of those places ended up in.
    pub documents: HashMap<String, Origin>,
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, lookup: RefCell::default(), places: HashMap::new(), documents: HashMap::new() }
    }

    pub fn mentions(&self, document: &Document) -> Vec<Mention> {
        let text = &document.body.text;
        let place = |range: &Range<usize>| self.place(document.get_origin_at(range.start));
        let links = markdown::find_link_destinations(text).into_iter().filter_map(|range| {
            let range = range.start..range.start + local_path(&text[range.clone()])?.len();
            let written = text[range.clone()].replace("%20", " ");
            Some(Mention { kind: self.link(document, place(&range), &written)?, range })
        });
        let handles = markdown::find_at_mentions(text).into_iter().filter_map(|range| {
            let word = &text[range.start + 1..range.end];
            Some(Mention { kind: self.handle(document, place(&range), word)?, range })
        });
        let mut mentions: Vec<_> = links.chain(handles).collect();
        mentions.sort_by_key(|mention| mention.range.start);
        mentions.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        mentions
    }

    pub fn into_probed_paths(self) -> Vec<ProjectPath> {
        self.lookup.into_inner().into_probed_paths()
    }

    fn place<'o>(&'o self, origin: &'o Origin) -> &'o str {
        self.places.get(origin).map_or(origin.as_str(), String::as_str)
    }

    /// Lexical outside `.stdai/`, so that the result does not depend on which ignored files exist.
    fn link(&self, document: &Document, place: &str, written: &str) -> Option<MentionKind> {
        let landing = ProjectPath::resolve(place, &format!("../{written}"))?;
        if skill_folder(place).is_some_and(|directory| landing.is_within(directory)) {
            return None;
        }
        let is_meant = landing.below(ROOT_DIRECTORY).is_none()
            || self.documents.contains_key(landing.as_str())
            || self.exists(document, &landing);
        let path = if is_meant { landing } else { from_output(document, written)? };
        Some(match self.documents.get(path.as_str()) {
            Some(origin) => MentionKind::Document(origin.clone()),
            None => MentionKind::Link(path),
        })
    }

    fn handle(&self, document: &Document, place: &str, word: &str) -> Option<MentionKind> {
        // A file in the reader's home directory is found from anywhere.
        if word.starts_with("~/") {
            return None;
        }
        let beside = ProjectPath::resolve(place, &format!("../{word}"));
        let is_own_file = |path: &ProjectPath| {
            let below = skill_folder(place).and_then(|directory| path.below(directory));
            document.files.iter().any(|file| Some(file.path.as_str()) == below)
        };
        if beside.as_ref().is_some_and(is_own_file) {
            return None;
        }
        let candidates = [beside, from_output(document, word), ProjectPath::resolve("", word)];
        let mut candidates = candidates.into_iter().flatten().filter(|_| !word.starts_with('/'));
        let file = candidates.find(|path| self.exists(document, path));
        Some(file.map_or(MentionKind::Handle, MentionKind::Import))
    }

    /// One person's files must not change what the team's documents become.
    fn exists(&self, document: &Document, path: &ProjectPath) -> bool {
        (document.personal || path.below(LOCAL).is_none())
            && self.lookup.borrow_mut().is_file(self.tree, path)
            && (document.personal || !self.tree.is_ignored(path.as_str()))
    }
}

/// The path part of a destination, unless it is a URL, an anchor, a template or a bare word.
pub fn local_path(destination: &str) -> Option<&str> {
    let path = destination.split(['#', '?']).next()?;
    let has_extension = path.rsplit_once('.').is_some_and(|(_, extension)| !extension.is_empty());
    let is_elsewhere = path.starts_with(['/', '~', '$', '{'])
        || path.starts_with("www.")
        || path.split('/').next()?.contains(':');
    ((has_extension || path.contains('/')) && !is_elsewhere).then(|| path.trim_end_matches('/'))
}

/// Reads a path as written for the generated file, whose depth the author could only guess.
fn from_output(document: &Document, written: &str) -> Option<ProjectPath> {
    let nested =
        document.directory.as_ref().and_then(|at| ProjectPath::resolve(at.as_str(), written));
    let from_root = written.trim_start_matches("./").trim_start_matches("../");
    nested.or_else(|| ProjectPath::resolve("", from_root))
}

fn skill_folder(place: &str) -> Option<&str> {
    // A place is `.stdai/LAYER/PATH`.
    let below_layer = place.splitn(3, '/').nth(2)?;
    layer::package_of(below_layer).and(place.rsplit_once('/')).map(|(directory, _)| directory)
}
