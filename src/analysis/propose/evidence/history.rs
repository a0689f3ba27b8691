//! Reads the git log for reverts, repeated fixes and files that change together.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{ChangeId, Evidence, EvidenceKind, parse_number_after};
use crate::analysis::propose::language::Words;
use crate::base::error::Result;
use crate::system::git;
use crate::system::git::Git;

/// Older commits say little about current conventions.
const MAX_COUNT_OPTION: &str = "--max-count=1000";
/// A change to more files is a bulk change, which is no evidence of coupling.
const MAX_FILES_PER_CHANGE: usize = 12;
const MIN_SHARED_CHANGES: usize = 6;
/// Commit subjects that show that a tool was not run, and the rule derived from each.
const TOOL_FIXES: [(&[&str], &str); 2] = [
    (
        &[
            "fix formatting",
            "fix format",
            "cargo fmt",
            "run rustfmt",
            "run prettier",
            "run gofmt",
            "run black",
        ],
        "Run the formatter before committing.",
    ),
    (
        &[
            "fix lint",
            "fix linting",
            "fix linter",
            "fix clippy",
            "fix eslint",
            "fix flake8",
            "fix ruff",
        ],
        "Run the linter before committing.",
    ),
];
/// Path fragments of files that routinely change with others, such as lock files.
const ROUTINE_PATHS: [&str; 12] = [
    "lock",
    "go.sum",
    "change",
    "history",
    "news",
    "package.json",
    "cargo.toml",
    "pyproject.toml",
    "requirements",
    "version",
    "test",
    "spec.",
];

struct Commit<'a> {
    hash: &'a str,
    parents: Vec<&'a str>,
    is_bot: bool,
    subject: &'a str,
    body: &'a str,
    files: Vec<&'a str>,
    change: ChangeId,
}

/// Returns no evidence outside a git repository or before its first commit.
pub fn read_history(git: &Git) -> Result<Vec<Evidence>> {
    match git.find_commit("HEAD") {
        Ok(Some(_)) => {}
        Err(error) if git.is_in_repository() => return Err(error.into()),
        Ok(None) | Err(_) => return Ok(Vec::new()),
    }
    let format = "--format=%x1e%H%x1f%P%x1f%an%x1f%s%x1f%b%x1f";
    let options = ["--no-show-signature", "--no-renames", "--relative", "--topo-order"];
    let log =
        git.run(&[&["log", "-z", "--name-only", MAX_COUNT_OPTION, format], &options[..]].concat())?;
    let tracked = git.run(&["ls-files", "-z"])?;
    Ok(parse_log(&String::from_utf8_lossy(&log), &git::split_records(&tracked).collect()))
}

fn parse_log(log: &str, tracked: &HashSet<&str>) -> Vec<Evidence> {
    let mut commits: Vec<_> = log.split('\x1e').filter_map(Commit::parse).collect();
    assign_pull_requests(&mut commits);
    commits.retain(|commit| !commit.is_bot && commit.parents.len() == 1);
    let mut found: Vec<_> = commits.iter().filter_map(Commit::to_fix_evidence).collect();
    commits.retain(|commit| commit.files.len() <= MAX_FILES_PER_CHANGE);
    for commit in &mut commits {
        commit.files.retain(|file| {
            let lower = file.to_lowercase();
            tracked.contains(file)
                && !file.contains('`')
                && !ROUTINE_PATHS.iter().any(|word| lower.contains(word))
        });
    }
    found.extend(find_reverted_files(&commits));
    found.extend(find_coupled_files(&commits));
    found
}

/// Assigns the pull request number of each merge to the commits that it merged.
fn assign_pull_requests(commits: &mut [Commit]) {
    let index: HashMap<_, _> =
        commits.iter().enumerate().map(|(position, c)| (c.hash, position)).collect();
    let first_parent = |position: &usize| index.get(commits[*position].parents.first()?).copied();
    let start = (!commits.is_empty()).then_some(0);
    let first_parent_chain: Vec<_> = std::iter::successors(start, first_parent).collect();
    let mut seen: HashSet<_> = first_parent_chain.iter().copied().collect();
    for &merge in first_parent_chain.iter().rev() {
        let change = commits[merge].change.clone();
        let mut pending = commits[merge].parents.clone();
        while let Some(hash) = pending.pop() {
            if let Some(&position) = index.get(hash).filter(|position| seen.insert(**position)) {
                pending.extend(&commits[position].parents);
                if matches!(commits[position].change, ChangeId::Commit(_)) {
                    commits[position].change = change.clone();
                }
            }
        }
    }
}

/// Finds files with at least two reverts, which make up at least a fifth of their changes.
fn find_reverted_files(commits: &[Commit]) -> Vec<Evidence> {
    let mut by_file: BTreeMap<&str, Vec<&Commit>> = BTreeMap::new();
    for commit in commits {
        commit.files.iter().for_each(|file| by_file.entry(file).or_default().push(commit));
    }
    let hazards = by_file.into_iter().flat_map(|(file, changes)| {
        let reverts: Vec<_> = changes.iter().copied().filter(|commit| commit.is_revert()).collect();
        let is_hazard = reverts.len() >= 2 && reverts.len() * 5 >= changes.len();
        let derived_rule =
            format!("Take care with `{file}`: changes to it have been reverted more than once.");
        reverts
            .into_iter()
            .filter(move |_| is_hazard)
            .map(move |commit| commit.to_evidence_with_rule(file, &derived_rule))
    });
    hazards.collect()
}

/// Finds pairs of files that almost always change together.
fn find_coupled_files(commits: &[Commit]) -> Vec<Evidence> {
    let mut changes: BTreeMap<&ChangeId, (&Commit, BTreeSet<&str>)> = BTreeMap::new();
    for commit in commits {
        changes.entry(&commit.change).or_insert((commit, BTreeSet::new())).1.extend(&commit.files);
    }
    let mut change_counts: HashMap<&str, usize> = HashMap::new();
    let mut pairs: BTreeMap<(&str, &str), Vec<&Commit>> = BTreeMap::new();
    for (commit, files) in changes.values().filter(|(_, files)| files.len() <= MAX_FILES_PER_CHANGE)
    {
        for first in files {
            *change_counts.entry(first).or_default() += 1;
            let others = files.iter().filter(|second| *second != first);
            others.for_each(|second| pairs.entry((first, second)).or_default().push(commit));
        }
    }
    pairs.retain(|(first, second), shared_commits| {
        shared_commits.len() >= MIN_SHARED_CHANGES
            && shared_commits.len() * 10 >= change_counts[first] * 9
            && shared_commits.len() * 2 >= change_counts[second]
    });
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_key(|(_, shared_commits)| std::cmp::Reverse(shared_commits.len()));
    // Derive only one rule from each group of coupled files.
    let mut named = HashSet::new();
    pairs.retain(|((first, second), _)| named.insert(*first) & named.insert(*second));
    let derived_rules = pairs.into_iter().flat_map(|((first, second), shared_commits)| {
        let derived_rule = format!("When you change `{first}`, update `{second}` to match.");
        shared_commits
            .into_iter()
            .map(move |commit| commit.to_evidence_with_rule(first, &derived_rule))
    });
    derived_rules.collect()
}

impl<'a> Commit<'a> {
    fn parse(record: &'a str) -> Option<Self> {
        let fields: Vec<_> = record.splitn(6, '\x1f').collect();
        let [hash, parents, author, subject, body, files] = fields[..] else { return None };
        // The subject of a revert quotes the reverted subject, so its own number comes last.
        let own = subject.rsplit('"').next().unwrap_or(subject);
        let number = parse_number_after(subject, "Merge pull request #")
            .or_else(|| parse_number_after(own, "(#"));
        let short = hash.get(..10)?;
        Some(Self {
            hash,
            parents: parents.split_whitespace().collect(),
            is_bot: author.ends_with("[bot]"),
            subject,
            body,
            files: files
                .split('\0')
                .map(|file| file.trim_start_matches('\n'))
                .filter(|file| !file.is_empty())
                .collect(),
            change: number
                .map_or_else(|| ChangeId::Commit(short.to_owned()), ChangeId::PullRequest),
        })
    }

    fn is_revert(&self) -> bool {
        self.subject.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("revert"))
    }

    /// Returns evidence for a revert, or for a fix whose subject names a mistake.
    fn to_fix_evidence(&self) -> Option<Evidence> {
        let words = Words::new(self.subject);
        if self.is_revert() {
            // The subject describes the reverted change, so it is quoted to keep it from becoming a
            // rule.
            return Some(self.to_evidence(&format!("> {}\n\n{}", self.subject, self.body)));
        }
        if let Some((_, derived_rule)) =
            TOOL_FIXES.iter().find(|(phrases, _)| words.contains_any(phrases))
        {
            return Some(Evidence {
                derived_rule: Some((*derived_rule).to_owned()),
                ..self.to_evidence(self.subject)
            });
        }
        let (label, rest) = self.subject.split_once([':', ' '])?;
        let rest = rest.split(" (#").next().unwrap_or(rest).trim();
        // "Fix: add X" reports what was done; only a mistake that is named can be a rule.
        let mistakes = [
            "missing", "stray", "unused", "leftover", "do not", "never", "always", "avoid", "use",
            "must",
        ];
        (label.to_lowercase().starts_with("fix") && words.contains_any(&mistakes))
            .then(|| self.to_evidence(rest))
    }

    fn to_evidence(&self, text: &str) -> Evidence {
        Evidence {
            change: Some(self.change.clone()),
            revision: Some(self.hash.to_owned()),
            path: self
                .files
                .first()
                .filter(|_| self.files.len() == 1)
                .map(|file| (*file).to_owned()),
            ..Evidence::new(
                EvidenceKind::Commit,
                format!("commit:{}", &self.hash[..10]),
                text.trim(),
            )
        }
    }

    fn to_evidence_with_rule(&self, file: &str, derived_rule: &str) -> Evidence {
        let evidence = self.to_evidence(self.subject);
        let id = format!("{}:{file}", evidence.id);
        Evidence {
            id,
            path: Some(file.to_owned()),
            derived_rule: Some(derived_rule.to_owned()),
            ..evidence
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Derives rules from a linear history of subjects and changed files, newest first.
    fn derive_rules(commits: &[(&str, &str)]) -> Vec<(String, String)> {
        let records = commits.iter().enumerate().map(|(position, (subject, files))| {
            format!(
                "\x1e{position:010}\x1f{:010}\x1fa\x1f{subject}\x1f\x1f\0\n{}\0",
                position + 1,
                files.replace(' ', "\0")
            )
        });
        let tracked = commits.iter().flat_map(|(_, files)| files.split(' ')).collect();
        let found = parse_log(&records.collect::<String>(), &tracked).into_iter();
        let found =
            found.map(|e| (e.change.unwrap().to_string(), e.derived_rule.unwrap_or(e.text)));
        found.filter(|(_, derived_rule)| !derived_rule.starts_with('>')).collect()
    }

    #[test]
    fn a_file_reverted_twice_is_a_hazard() {
        let found =
            derive_rules(&[("Revert \"b (#3)\" (#4)", "a.c"), ("Revert \"a (#1)\" (#2)", "a.c")]);
        let hazard = "Take care with `a.c`: changes to it have been reverted more than once.";
        assert_eq!(found, [("#4".into(), hazard.into()), ("#2".into(), hazard.into())]);
    }

    #[test]
    fn only_fixes_that_name_a_mistake_count() {
        let found = derive_rules(&[
            ("fix(ui): missing await (#7)", "a"),
            ("fix: add a button", "b"),
            ("Fix lint (#5)", "c"),
        ]);
        let linter = "Run the linter before committing.";
        assert_eq!(found, [("#7".into(), "missing await".into()), ("#5".into(), linter.into())]);
    }

    #[test]
    fn files_that_change_together_give_one_rule_unless_that_is_routine() {
        let found =
            derive_rules(&[("Change", "api.yaml client.ts package.json pnpm-lock.yaml"); 6]);
        let rules: BTreeSet<_> = found.iter().map(|(_, rule)| rule.as_str()).collect();
        assert_eq!(rules, ["When you change `api.yaml`, update `client.ts` to match."].into());
        assert_eq!(derive_rules(&[("Change", "api.yaml client.ts"); 5]), []);
    }

    #[test]
    fn a_merged_commit_belongs_to_its_pull_request() {
        let log = "\x1emmmmmmmmmm\x1faaaaaaaaaa bbbbbbbbbb\x1fa\x1fMerge pull request #9 from x\x1f\x1f\
                   \x1ebbbbbbbbbb\x1faaaaaaaaaa\x1fa\x1fFix lint\x1f\x1f";
        assert_eq!(parse_log(log, &HashSet::new())[0].change, Some(ChangeId::PullRequest(9)));
    }
}
