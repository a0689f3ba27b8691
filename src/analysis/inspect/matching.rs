//! Matches many scopes against many paths.
//!
//! Patterns are indexed by their literal directory prefix, so a path is tested only against those
//! of its ancestors. Paths that match the same patterns form an equivalence class, and a path set
//! is a bit set of classes.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use globset::{GlobSet, GlobSetBuilder};
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::glob;
use crate::format::glob::{GlobDialect, Scope};
use crate::system::walk::report_exceeded_limit;

/// A scope and its case sensitivity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    pub include: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_case: bool,
}

/// Enforces `--max-work`, so that the analysis terminates on any input.
#[derive(Debug)]
pub struct WorkBudget {
    limit: usize,
    consumed: AtomicUsize,
}

pub struct ScopeMatches<'a> {
    paths: &'a [ProjectPath],
    /// The sorted indices into `paths` of each class.
    classes: Vec<Vec<u32>>,
    sets: HashMap<&'a Selector, PathSet>,
    all: PathSet,
    none: PathSet,
}

/// One bit per class.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PathSet(Vec<u64>);

impl Selector {
    pub fn new(scope: Scope, dialect: GlobDialect) -> Self {
        let ignores_case = dialect == GlobDialect::Gitignore;
        Self { include: scope.include, exclude: scope.exclude, ignores_case }
    }

    pub fn exact(scope: Scope) -> Self {
        Self::new(scope, GlobDialect::Anchored)
    }

    pub fn is_everything(&self) -> bool {
        Scope { include: self.include.clone(), exclude: self.exclude.clone() }.matches_all_paths()
    }

    /// Returns one selector for each pattern in `include`.
    pub(super) fn split_by_pattern(&self) -> Vec<Self> {
        let (ignores_case, exclude) = (self.ignores_case, Vec::new);
        let single = |pattern: &String| Self {
            include: vec![pattern.clone()],
            exclude: exclude(),
            ignores_case,
        };
        self.include.iter().map(single).collect()
    }

    fn build_pattern_key(&self, pattern: &str) -> (bool, String) {
        let folded = if self.ignores_case { pattern.to_ascii_lowercase() } else { pattern.into() };
        (self.ignores_case, folded)
    }
}

impl WorkBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, consumed: AtomicUsize::new(0) }
    }

    pub fn consume(&self, steps: usize) -> Result<()> {
        match self.consumed.fetch_add(steps, Ordering::Relaxed).saturating_add(steps) > self.limit {
            true => Err(report_exceeded_limit(self.limit, "steps of analysis", "--max-work", None)),
            false => Ok(()),
        }
    }
}

impl<'a> ScopeMatches<'a> {
    pub fn new(
        selectors: impl IntoIterator<Item = &'a Selector>,
        paths: &'a [ProjectPath],
        work: &WorkBudget,
    ) -> Result<Self> {
        let selectors: IndexSet<_> = selectors.into_iter().collect();
        let keys = |selector: &&'a Selector| {
            selector
                .include
                .iter()
                .chain(&selector.exclude)
                .map(|pattern| selector.build_pattern_key(pattern))
                .collect()
        };
        let patterns: IndexSet<_> = selectors.iter().flat_map::<Vec<_>, _>(keys).collect();
        let (signatures, classes) = classify_paths(&PatternIndex::new(&patterns), paths, work)?;
        work.consume(classes.len() * (patterns.len() + selectors.len()))?;

        let none = PathSet(vec![0; classes.len().div_ceil(64)]);
        let (mut all, mut by_pattern) = (none.clone(), vec![none.clone(); patterns.len()]);
        for (class, signature) in signatures.iter().enumerate() {
            all.insert(class);
            signature.iter().for_each(|&pattern| by_pattern[pattern].insert(class));
        }
        let union = |selector: &Selector, list: &[String]| {
            let indices = list
                .iter()
                .filter_map(|pattern| patterns.get_index_of(&selector.build_pattern_key(pattern)));
            indices.fold(none.clone(), |set, index| set.union(&by_pattern[index]))
        };
        let set = |selector: &'a Selector| {
            (
                selector,
                union(selector, &selector.include).difference(&union(selector, &selector.exclude)),
            )
        };
        let sets = selectors.into_iter().map(set).collect();
        Ok(Self { paths, classes, sets, all, none })
    }

    /// Returns the paths that `selector` matches. It must have been passed to [`Self::new`].
    pub fn get_matched(&self, selector: &Selector) -> &PathSet {
        &self.sets[selector]
    }

    pub fn full_set(&self) -> &PathSet {
        &self.all
    }

    pub fn empty_set(&self) -> &PathSet {
        &self.none
    }

    pub fn count_paths(&self, set: &PathSet) -> usize {
        self.list_classes(set).map(Vec::len).sum()
    }

    /// Lists the paths of `set` in their original order.
    pub fn list_paths(&self, set: &PathSet) -> Vec<ProjectPath> {
        let mut indices: Vec<_> = self.list_classes(set).flatten().collect();
        indices.sort_unstable();
        indices.into_iter().map(|&index| self.paths[index as usize].clone()).collect()
    }

    fn list_classes(&self, set: &PathSet) -> impl Iterator<Item = &Vec<u32>> {
        let classes = self.classes.iter().enumerate();
        classes
            .filter(|(class, _)| set.0[class / 64] >> (class % 64) & 1 == 1)
            .map(|(_, paths)| paths)
    }
}

impl PathSet {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    pub fn union(self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    pub fn intersection(self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    pub fn difference(self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// The cost of one set operation, in steps of the work budget.
    pub fn operation_cost(&self) -> usize {
        self.0.len() + 1
    }

    fn combine(mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(a, b)| *a = operation(*a, *b));
        self
    }

    fn insert(&mut self, class: usize) {
        self.0[class / 64] |= 1 << (class % 64);
    }
}

/// The patterns that a class of paths matches.
type Signature = Vec<usize>;

fn classify_paths(
    index: &PatternIndex,
    paths: &[ProjectPath],
    work: &WorkBudget,
) -> Result<(IndexSet<Signature>, Vec<Vec<u32>>)> {
    let chunks = paths.par_chunks(4096).map(|chunk| {
        let (mut signatures, mut ids) = (IndexSet::new(), Vec::with_capacity(chunk.len()));
        for path in chunk {
            ids.push(signatures.insert_full(index.compute_signature(path.as_str(), work)?).0);
        }
        Ok((signatures, ids))
    });
    let (mut signatures, mut classes, mut path_index) = (IndexSet::new(), Vec::new(), 0);
    for (local, ids) in chunks.collect::<Result<Vec<_>>>()? {
        let global: Vec<_> =
            local.into_iter().map(|selector| signatures.insert_full(selector).0).collect();
        classes.resize(signatures.len(), Vec::new());
        for id in ids {
            classes[global[id]].push(path_index);
            path_index += 1;
        }
    }
    Ok((signatures, classes))
}

/// Patterns by literal directory prefix: first the case-sensitive ones, then the others.
struct PatternIndex<'a>([HashMap<&'a str, DirectoryPatterns<'a>>; 2]);

#[derive(Default)]
struct DirectoryPatterns<'a> {
    /// The index of the pattern that matches the whole directory.
    match_all: Option<usize>,
    /// The other patterns, with their indices and without the directory prefix.
    patterns: Vec<(usize, &'a str)>,
    /// Compiled on first use, with the pattern index of each glob.
    compiled: OnceLock<Option<(GlobSet, Vec<usize>)>>,
}

impl<'a> PatternIndex<'a> {
    fn new(patterns: &'a IndexSet<(bool, String)>) -> Self {
        let mut index = Self(Default::default());
        for (pattern_index, (ignores_case, pattern)) in patterns.iter().enumerate() {
            let literal =
                &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
            let (directory, rest) =
                pattern.split_at(literal.rfind('/').map_or(0, |offset| offset + 1));
            let directory = index.0[usize::from(*ignores_case)].entry(directory).or_default();
            match rest {
                "**" => directory.match_all = Some(pattern_index),
                _ => directory.patterns.push((pattern_index, rest)),
            }
        }
        index
    }

    fn compute_signature(&self, path: &str, work: &WorkBudget) -> Result<Signature> {
        let (mut signature, mut steps) = (Vec::new(), 1);
        let lower = if self.0[1].is_empty() { String::new() } else { path.to_ascii_lowercase() };
        for (directories, path) in self.0.iter().zip([path, &lower]).filter(|(f, _)| !f.is_empty())
        {
            for prefix_length in
                [0].into_iter().chain(path.match_indices('/').map(|(offset, _)| offset + 1))
            {
                let Some(directory) = directories.get(&path[..prefix_length]) else { continue };
                let Some((set, pattern_indices)) =
                    directory.compiled.get_or_init(|| directory.compile())
                else {
                    return work.consume(usize::MAX / 2).map(|()| signature);
                };
                signature.extend(directory.match_all);
                signature.extend(
                    set.matches(&path[prefix_length..])
                        .into_iter()
                        .map(|index| pattern_indices[index]),
                );
                steps += pattern_indices.len();
            }
        }
        work.consume(steps).map(|()| signature)
    }
}

impl DirectoryPatterns<'_> {
    /// Returns `None` if the glob set is too large. An invalid pattern matches nothing.
    fn compile(&self) -> Option<(GlobSet, Vec<usize>)> {
        let (mut set, mut pattern_indices) = (GlobSetBuilder::new(), Vec::new());
        for &(pattern_index, pattern) in &self.patterns {
            if let Ok(glob) = glob::compile(pattern, GlobDialect::Anchored) {
                set.add(glob);
                pattern_indices.push(pattern_index);
            }
        }
        Some((set.build().ok()?, pattern_indices))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const NAME: &str = r"(a|B|\.c|a\.ts|\*|\*\*|\*\.ts|\{a,B/a\}|\[ab\]|\?)";

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 96, ..Config::default() })]
        #[test]
        fn the_index_agrees_with_one_matcher_per_scope(
            patterns in vec(proptest::string::string_regex(&format!(r"(/|\./)?{NAME}(/{NAME}){{0,2}}/?")).unwrap(), 1..4),
            paths in vec(r"((a|b|B|\.c)/){0,3}(a|A\.TS|a\.ts)", 1..24),
        ) {
            let paths: Vec<_> = paths.iter().map(|path| ProjectPath::new(path).unwrap()).collect();
            for dialect in [GlobDialect::Anchored, GlobDialect::Basename, GlobDialect::Gitignore] {
                let mut scope = Scope::decode_patterns(patterns.iter().map(String::as_str), dialect);
                scope.exclude = scope.include.split_off(scope.include.len().min(2));
                let (matcher, selector) = (scope.build_matcher(dialect), Selector::new(scope, dialect));
                let matches = ScopeMatches::new([&selector], &paths, &WorkBudget::new(usize::MAX)).unwrap();
                let expected = paths.iter().filter(|path| matcher.matches(path.as_str()));
                prop_assert_eq!(matches.list_paths(matches.get_matched(&selector)), expected.cloned().collect::<Vec<_>>());
            }
        }
    }
}
