//! Resolves conflicts between context files, and between them and the team's practice. Config files
//! and recent pull requests vote; on a tie, the majority of context files decides.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::candidate::{Candidate, ConventionIndex};
use super::evidence::{ChangeId, Evidence, EvidenceKind, MarkdownFile};
use super::language::list_code_spans;
use super::router::drop_candidate;
use super::statement::Statement;
use super::{DroppedRule, ProposalInputs};
use crate::format::contradiction;
use crate::format::contradiction::SentenceLocation;
use crate::format::glob::{GlobDialect, Scope};

/// The number of pull requests that count as recent.
const RECENT_PULL_REQUEST_COUNT: usize = 100;
/// The package managers whose script commands differ only in the program name.
const SCRIPT_RUNNERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

pub struct ConflictResolver<'a, 's> {
    inputs: &'a ProposalInputs,
    conventions: &'s ConventionIndex<'a>,
    oldest_recent: u64,
    /// The occurrences that agree with each context sentence.
    repeated_by: HashMap<&'a str, Vec<&'a Evidence>>,
}

impl<'a, 's> ConflictResolver<'a, 's> {
    /// `all` includes the candidates with too few occurrences, because they still vote.
    pub fn new(
        inputs: &'a ProposalInputs,
        conventions: &'s ConventionIndex<'a>,
        all: &[Candidate<'a>],
    ) -> Self {
        let numbers = inputs.evidence.iter().filter_map(|evidence| match evidence.change {
            Some(ChangeId::PullRequest(number)) => Some(number),
            _ => None,
        });
        let oldest_recent = numbers
            .collect::<BTreeSet<_>>()
            .into_iter()
            .nth_back(RECENT_PULL_REQUEST_COUNT - 1)
            .unwrap_or(0);
        let mut repeated_by: HashMap<_, Vec<_>> = HashMap::new();
        for candidate in all {
            for line in
                candidate.evidence.iter().filter(|evidence| evidence.kind == EvidenceKind::Context)
            {
                repeated_by
                    .entry(line.id.as_str())
                    .or_default()
                    .extend(candidate.list_occurrences());
            }
        }
        Self { inputs, conventions, oldest_recent, repeated_by }
    }

    /// Returns the winning candidates, each with the context lines that it overrules.
    pub fn resolve_conflicts(
        &self,
        mut candidates: Vec<Candidate<'a>>,
        dropped: &mut Vec<DroppedRule>,
    ) -> Vec<Candidate<'a>> {
        let original_count = candidates.len();
        let claims = self.collect_claims(&mut candidates);
        let mut context_conflicts = Vec::new();
        for (first, line) in self.find_contradictions(&claims) {
            match first {
                Ok(index) if !candidates[index].overrules.contains(&line) => {
                    candidates[index].overrules.push(line)
                }
                Ok(_) => {}
                Err(other) => context_conflicts.push((other, line)),
            }
        }
        let mut winners = Vec::new();
        for (index, mut candidate) in candidates.into_iter().enumerate() {
            let paths = candidate.list_paths();
            candidate.overrules.retain(|line| self.applies_to_any(line, &paths));
            let vote_count = self.count_votes(&candidate);
            match candidate
                .overrules
                .iter()
                .find(|line| self.count_votes(&self.build_line_candidate(line)) >= vote_count)
            {
                Some(line) if index < original_count => dropped.push(drop_candidate(
                    &candidate,
                    format!("{} says otherwise, and the evidence does not outweigh it", line.id),
                )),
                None if index < original_count || !candidate.overrules.is_empty() => {
                    winners.push(candidate)
                }
                _ => {}
            }
        }
        for (first, second) in context_conflicts {
            if winners.iter().all(|resolved| {
                !resolved.overrules.contains(&first) && !resolved.overrules.contains(&second)
            }) {
                self.resolve_context_conflict(first, second, &mut winners, dropped);
            }
        }
        let corrections = self.correct_package_manager_commands(&winners);
        winners.extend(corrections);
        winners
    }

    /// Builds corrections for context lines such as "Run `npm test`" where only pnpm is in use.
    fn correct_package_manager_commands(&self, resolved: &[Candidate<'a>]) -> Vec<Candidate<'a>> {
        let used =
            self.conventions.managers.iter().filter(|(_, name)| SCRIPT_RUNNERS.contains(name));
        let (configs, names): (Vec<_>, BTreeSet<_>) = used.copied().unzip();
        let Some(used) = names.first().filter(|_| names.len() == 1) else { return Vec::new() };
        let overruled: HashSet<_> =
            resolved.iter().flat_map(|c| &c.overrules).map(|item| &item.id).collect();
        let lines = self.conventions.sentences.iter().filter(|(line, written)| {
            line.kind == EvidenceKind::Context
                && !overruled.contains(&line.id)
                && !written.meaning.forbids()
                && !line.text.contains(used)
                && self.applies_to_any(line, &[])
                && !self.inputs.has_link(line)
        });
        let corrections = lines.filter_map(|(line, _)| {
            let text = replace_package_manager(&line.text, used)?;
            let correction =
                self.conventions.build_candidate(Statement::from_rule(&text), configs.clone());
            let outweighs =
                self.count_votes(&correction) > self.count_votes(&self.build_line_candidate(line));
            outweighs.then(|| Candidate {
                overrules: vec![line],
                restated_by: Vec::new(),
                ..correction
            })
        });
        corrections.collect()
    }

    /// Returns the text of each candidate, after adding a candidate for each package manager in
    /// use.
    fn collect_claims(&self, candidates: &mut Vec<Candidate<'a>>) -> Vec<String> {
        let mut claims: Vec<_> =
            candidates.iter().map(|candidate| candidate.statement.rule.clone()).collect();
        for manager in
            self.conventions.managers.iter().map(|(_, manager)| *manager).collect::<BTreeSet<_>>()
        {
            let rule = format!("Use {manager} as the package manager.");
            let selects_manager =
                |candidate: &Candidate| candidate.statement.meaning.choice() == Some(manager);
            if let Some(index) = candidates.iter().position(selects_manager) {
                claims[index] += &format!(" {rule}");
            } else {
                candidates.push(
                    self.conventions.build_candidate(Statement::from_rule(&rule), Vec::new()),
                );
                claims.push(rule);
            }
        }
        claims
    }

    /// Finds each context sentence that a claim (`Ok`) or a sentence of the same scope (`Err`)
    /// contradicts.
    fn find_contradictions(
        &self,
        claims: &[String],
    ) -> Vec<(Result<usize, &'a Evidence>, &'a Evidence)> {
        let pages: Vec<&MarkdownFile> =
            self.inputs.pages.values().filter(|page| page.kind == EvidenceKind::Context).collect();
        let texts: Vec<_> = claims
            .iter()
            .map(String::as_str)
            .chain(pages.iter().map(|page| &page.text[page.body..]))
            .collect();
        let page = |text: usize| pages.get(text.checked_sub(claims.len())?);
        // A narrower scope may well be a deliberate exception.
        let have_common_scope = |a, b| {
            page(b).is_some_and(|second| page(a).is_none_or(|first| first.globs == second.globs))
        };
        let context =
            self.inputs.evidence.iter().filter(|evidence| evidence.kind == EvidenceKind::Context);
        let lines: HashMap<_, _> =
            context.map(|line| ((line.path.as_deref(), line.range.start), line)).collect();
        let line = |side: &SentenceLocation| {
            let page = page(side.text_index)?;
            lines.get(&(Some(page.path.as_str()), page.body + side.range.start)).copied()
        };
        let found = contradiction::find_contradictions(&texts, have_common_scope)
            .into_iter()
            .filter_map(|found| {
                let first = if found.first.text_index < claims.len() {
                    Ok(found.first.text_index)
                } else {
                    Err(line(&found.first)?)
                };
                Some((first, line(&found.second)?))
            });
        found.collect()
    }

    /// Whether `line` is unscoped, or its scope matches one of `paths`.
    fn applies_to_any(&self, line: &Evidence, paths: &[&str]) -> bool {
        self.inputs.find_page(line).filter(|page| !page.globs.is_empty()).is_none_or(|page| {
            let dialect = GlobDialect::default();
            let matcher = Scope::decode_patterns(page.globs.iter().map(String::as_str), dialect)
                .build_matcher(dialect);
            paths.iter().any(|path| matcher.matches(path))
        })
    }

    fn resolve_context_conflict(
        &self,
        first: &'a Evidence,
        second: &'a Evidence,
        winners: &mut Vec<Candidate<'a>>,
        undecided: &mut Vec<DroppedRule>,
    ) {
        let strength = |side: &Candidate| (self.count_votes(side), side.restated_by.len());
        let mut sides = [
            (self.build_line_candidate(first), first),
            (self.build_line_candidate(second), second),
        ];
        sides.sort_by_key(|(side, _)| strength(side));
        let [(weaker, wrong), (stronger, right)] = sides;
        if strength(&weaker) == strength(&stronger) {
            undecided.push(drop_candidate(
                &stronger,
                format!(
                    "{} and {} disagree, and nothing decides between them",
                    first.id, second.id
                ),
            ));
        } else if let Some(known) =
            winners.iter_mut().find(|candidate| candidate.evidence.contains(&right))
        {
            known.overrules.push(wrong);
        } else {
            winners.push(Candidate { overrules: vec![wrong], restated_by: Vec::new(), ..stronger });
        }
    }

    /// Builds a candidate from the context sentence `line` and its supporting evidence.
    fn build_line_candidate(&self, line: &'a Evidence) -> Candidate<'a> {
        let repeats = self.repeated_by.get(line.id.as_str()).cloned().unwrap_or_default();
        self.conventions
            .build_candidate(Statement::from_rule(&line.text), [repeats, vec![line]].concat())
    }

    /// One vote for each config file, and for each recent pull request in which a person said so.
    fn count_votes(&self, candidate: &Candidate) -> usize {
        let is_recent = |change: &&ChangeId| !matches!(change, ChangeId::PullRequest(number) if *number < self.oldest_recent);
        let changes = candidate
            .list_occurrences()
            .filter(|item| !item.bot)
            .filter_map(|item| item.change.as_ref())
            .filter(is_recent);
        let configs = candidate
            .evidence
            .iter()
            .filter(|item| item.kind == EvidenceKind::Config)
            .map(|item| &item.path);
        changes.collect::<HashSet<_>>().len() + configs.collect::<HashSet<_>>().len()
    }
}

/// Rewrites the commands in `sentence` to use `manager`. Returns `None` if there are none, or one
/// has no safe translation.
fn replace_package_manager(sentence: &str, manager: &str) -> Option<String> {
    let mut corrected = sentence.to_owned();
    for command in list_code_spans(sentence) {
        let rest = match command.split(' ').collect::<Vec<_>>()[..] {
            [program, ..] if !SCRIPT_RUNNERS.contains(&program) => continue,
            [_, "install" | "ci"] => "install".to_owned(),
            [_, "run", script] => format!("run {script}"),
            // `bun test` is Bun's own test runner, not a script.
            [program, script @ ("test" | "start")] if program != "bun" => format!("run {script}"),
            _ => return None,
        };
        corrected = corrected.replace(&format!("`{command}`"), &format!("`{manager} {rest}`"));
    }
    (corrected != sentence).then_some(corrected)
}
