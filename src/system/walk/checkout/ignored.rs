//! Matches paths against git's ignore files in process, and lets git confirm the matches in a batch.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::Gitignore;

use super::{Checkout, Repository};
use crate::base::path::{join, list_ancestors};
use crate::system::walk::ignores::compile_patterns;

#[derive(Debug)]
pub struct IgnoreMatcher {
    checkout: Arc<Checkout>,
    /// `info/exclude` and each candidate for `core.excludesFile`, once they are read.
    excludes: Option<Vec<Gitignore>>,
    /// By path from the top level.
    directories: HashMap<String, Directory>,
    /// Git's results.
    confirmed: HashMap<String, bool>,
    unconfirmed: BTreeSet<String>,
}

#[derive(Debug)]
struct Directory {
    /// A pattern matches it or one of its parents.
    is_matched: bool,
    patterns: Option<Gitignore>,
}

impl IgnoreMatcher {
    pub fn new(checkout: Arc<Checkout>) -> Self {
        let (directories, confirmed, unconfirmed) = Default::default();
        Self { checkout, excludes: None, directories, confirmed, unconfirmed }
    }

    /// Whether git ignores `path`. A positive result is provisional until [`Self::confirm_matches`].
    /// A directory that does not exist needs a trailing slash.
    pub fn is_ignored(&mut self, path: &str, is_directory: bool) -> bool {
        if self.match_patterns(path.trim_end_matches('/'), is_directory) == (false, false) {
            return false;
        }
        self.confirmed.get(path).copied().unwrap_or_else(|| {
            self.unconfirmed.insert(path.to_owned());
            true
        })
    }

    /// Asks git about the provisional results, and returns whether all of them were correct.
    pub fn confirm_matches(&mut self) -> io::Result<bool> {
        let paths = std::mem::take(&mut self.unconfirmed);
        let ignored = self.checkout.check_ignore(paths.iter().map(String::as_str))?;
        let is_correct = paths.iter().all(|path| ignored.contains(path));
        self.confirmed
            .extend(paths.into_iter().map(|path| (path.clone(), ignored.contains(&path))));
        Ok(is_correct)
    }

    /// Whether a pattern matches one of the parents of `path`, and whether one matches `path`
    /// itself. Git is not asked, so a tracked path matches too.
    pub fn match_patterns(&mut self, path: &str, is_directory: bool) -> (bool, bool) {
        let checkout = self.checkout.clone();
        let Some(repository) = checkout.find_repository() else { return (false, false) };
        let path = join(&repository.prefix, path);
        let parent = list_ancestors(&path).next_back().unwrap_or("");
        (
            self.load_directory(repository, parent),
            self.matches_entry(repository, &path, is_directory),
        )
    }

    /// Returns [`Directory::is_matched`].
    fn load_directory(&mut self, repository: &Repository, path: &str) -> bool {
        if let Some(directory) = self.directories.get(path) {
            return directory.is_matched;
        }
        let is_matched = !path.is_empty()
            && (self.load_directory(repository, list_ancestors(path).next_back().unwrap_or(""))
                || self.matches_entry(repository, path, true));
        let text = self.checkout.read_ignore_file(repository, path);
        let patterns = text.map(|text| compile_patterns(&text, repository.config.ignores_case));
        self.directories.insert(path.to_owned(), Directory { is_matched, patterns });
        is_matched
    }

    /// The parents of `path` must be loaded. The innermost ignore file with a match decides.
    fn matches_entry(&mut self, repository: &Repository, path: &str, is_directory: bool) -> bool {
        for parent in list_ancestors(path).rev().chain([""]) {
            let Some(patterns) = &self.directories[parent].patterns else { continue };
            match patterns.matched(path[parent.len()..].trim_start_matches('/'), is_directory) {
                Match::None => {}
                result => return result.is_ignore(),
            }
        }
        let excludes = self.excludes.get_or_insert_with(|| {
            let configured = repository.config.excludes_files.iter();
            let files = configured.map(|file| repository.top_level.join(file));
            let files = files.chain([repository.common_directory.join("info/exclude")]);
            let texts = files.filter_map(|file| self.checkout.read_text_file(&file));
            texts.map(|text| compile_patterns(&text, repository.config.ignores_case)).collect()
        });
        excludes.iter().any(|patterns| patterns.matched(path, is_directory).is_ignore())
    }
}
