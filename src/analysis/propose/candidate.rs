//! Extracts candidates from the evidence, and decides which have enough occurrences.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::cluster::{SimilarityIndex, cluster_statements};
use super::evidence::{ChangeId, Evidence, EvidenceKind, detect_package_manager};
use super::language::list_code_spans;
use super::statement::{MAX_RULE_BYTES, Statement, declares_policy};
use super::{AgentHints, Occurrences};
use crate::base::secret;
use crate::format::sentences::split_sentences;

/// The minimum similarity at which a written rule, and any other written sentence, supports a
/// candidate.
const MIN_RULE_SIMILARITY: f32 = 0.6;
const MIN_SENTENCE_SIMILARITY: f32 = 0.8;

/// One rule and its supporting evidence.
#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub statement: Statement,
    pub evidence: Vec<&'a Evidence>,
    /// The context sentences that only restate the rule.
    pub restated_by: Vec<&'a Evidence>,
    /// The context sentences that the rule contradicts.
    pub overrules: Vec<&'a Evidence>,
    pub hints: AgentHints,
}

/// An index of the repository's written conventions.
pub struct ConventionIndex<'a> {
    pub sentences: Vec<(&'a Evidence, Statement)>,
    index: SimilarityIndex,
    config: Vec<&'a Evidence>,
    /// The items of `config` that show a package manager in use.
    pub managers: Vec<(&'a Evidence, &'static str)>,
}

/// Returns one candidate for each cluster of paraphrases among the occurrences.
pub fn extract_candidates<'a>(
    evidence: &'a [Evidence],
    conventions: &ConventionIndex<'a>,
) -> Vec<Candidate<'a>> {
    let occurrences = evidence.par_iter().filter(|evidence| evidence.is_occurrence());
    let found = occurrences.flat_map_iter(|item| {
        extract_statements(item).into_iter().map(move |statement| (item, statement))
    });
    // Derived rules come from templates, so similar ones about different files are distinct rules.
    let (derived_rules, stated): (Vec<_>, Vec<_>) = found
        .partition(|(item, statement)| item.derived_rule.is_some() && statement.known.is_none());
    let mut by_derived_rule: indexmap::IndexMap<&str, Vec<usize>> = indexmap::IndexMap::new();
    for (position, (_, statement)) in derived_rules.iter().enumerate() {
        by_derived_rule.entry(&statement.rule).or_default().push(position);
    }
    let paraphrases =
        cluster_statements(&stated.iter().map(|(_, statement)| statement).collect::<Vec<_>>());
    let groups = paraphrases.iter().map(|group| (&stated, group));
    let groups = groups.chain(by_derived_rule.values().map(|group| (&derived_rules, group)));
    let candidates =
        groups.filter(|(all, group)| all[group[0]].1.quality >= 0).map(|(all, group)| {
            let evidence = group.iter().map(|position| all[*position].0).collect();
            conventions.build_candidate(all[group[0]].1.clone(), evidence)
        });
    drop_duplicates(candidates.collect())
}

fn extract_statements(evidence: &Evidence) -> Vec<Statement> {
    if let Some(derived_rule) = &evidence.derived_rule {
        return vec![Statement { quality: 0, ..Statement::from_rule(derived_rule) }];
    }
    // In a conversation, a bot reports on the pull request as a whole, in the same words each time.
    if evidence.bot && evidence.path.is_none() && evidence.id.starts_with("issue-comment") {
        return Vec::new();
    }
    let found = split_sentences(&evidence.text).into_iter();
    let found = found.filter_map(|sentence| Statement::extract(&sentence.text));
    // A rule is committed and sent to every agent, so it must not contain a secret.
    found.filter(|statement| secret::find_in_text(&statement.rule).is_empty()).collect()
}

/// Drops each candidate whose comments also yield a higher-ranked one on the same subject.
fn drop_duplicates(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_cached_key(Candidate::compute_rank);
    let mut kept: Vec<Candidate> = Vec::new();
    let mut last_citing: HashMap<&str, usize> = HashMap::new();
    for candidate in candidates {
        let citing: Vec<_> = candidate
            .list_occurrences()
            .map(|evidence| last_citing.get(&*evidence.id).copied())
            .collect();
        let only = citing[0].filter(|_| citing.iter().all(|other| *other == citing[0]));
        let shares_a_word = |other: &Candidate| {
            other
                .statement
                .meaning
                .terms()
                .any(|term| candidate.statement.meaning.terms().any(|own| own == term))
        };
        if !only.is_some_and(|position| shares_a_word(&kept[position])) {
            last_citing
                .extend(candidate.list_occurrences().map(|evidence| (&*evidence.id, kept.len())));
            kept.push(candidate);
        }
    }
    kept
}

impl<'a> ConventionIndex<'a> {
    pub fn new(evidence: &'a [Evidence]) -> Self {
        let written = evidence.par_iter().filter(|item| {
            matches!(item.kind, EvidenceKind::Docs | EvidenceKind::Context | EvidenceKind::Check)
        });
        let written = written.filter(|evidence| evidence.text.len() <= MAX_RULE_BYTES);
        let sentences: Vec<_> =
            written.map(|item| (item, Statement::from_rule(&item.text))).collect();
        let mut index = SimilarityIndex::default();
        sentences
            .iter()
            .enumerate()
            .for_each(|(position, (_, statement))| index.insert(position, &statement.meaning));
        let config: Vec<_> =
            evidence.iter().filter(|item| item.kind == EvidenceKind::Config).collect();
        let managers =
            config.iter().filter_map(|item| Some((*item, detect_package_manager(item)?))).collect();
        Self { sentences, index, config, managers }
    }

    /// Finds the commands and lock files that show that the repository follows `statement`.
    fn find_supporting_config(&self, statement: &Statement) -> Vec<&'a Evidence> {
        let meaning = &statement.meaning;
        let is_asked = |command: &&str| {
            command.contains(' ')
                && command.split(' ').find_map(|word| meaning.get_polarity(word)) > Some(0)
        };
        let commands = list_code_spans(&statement.rule).filter(is_asked);
        let running = commands.flat_map(|command| {
            self.config.iter().filter(move |config| config.text.contains(command))
        });
        let is_about_installing = meaning.get_polarity("install").is_some();
        let using = self.managers.iter().filter(|(_, manager)| {
            meaning.choice() == Some(manager)
                || (is_about_installing && meaning.get_polarity(manager) > Some(0))
        });
        running.copied().chain(using.map(|(config, _)| *config)).collect()
    }

    /// Builds a candidate from `evidence` and the conventions that agree with `statement`.
    pub fn build_candidate(
        &self,
        statement: Statement,
        mut evidence: Vec<&'a Evidence>,
    ) -> Candidate<'a> {
        let similar = self
            .index
            .find_similar(&statement.meaning)
            .into_iter()
            .map(|(position, _)| &self.sentences[position]);
        let similar = similar.filter(|(line, written)| is_same_subject(line, written, &statement));
        let (opposed, agreeing): (Vec<_>, Vec<_>) =
            similar.partition(|(_, other)| other.meaning.opposes(&statement.meaning));
        let denying = opposed.iter().filter(|(line, other)| {
            line.kind == EvidenceKind::Context
                && other.is_general()
                && other.meaning.denies(&statement.meaning)
        });
        let overrules = denying.map(|(line, _)| *line).collect();
        evidence.extend(agreeing.iter().map(|(evidence, _)| *evidence));
        evidence.extend(self.find_supporting_config(&statement));
        let mut seen = HashSet::new();
        evidence.retain(|evidence| seen.insert(&evidence.id));
        evidence
            .sort_by_key(|evidence| (!evidence.is_occurrence(), &evidence.change, &evidence.id));
        // A rule that moves keeps the team's own wording, so that nothing in it is lost.
        let in_context =
            || agreeing.iter().filter(|(evidence, _)| evidence.kind == EvidenceKind::Context);
        let own = in_context()
            .map(|(_, own)| own)
            .find(|own| own.quality >= 0 && own.known == statement.known);
        let statement = own.cloned().unwrap_or(statement);
        let restating =
            in_context().filter(|(_, line)| line.meaning.is_within(&[&statement.meaning]));
        // A sentence that ends in a colon introduces the following text, so it must stay.
        let restated_by =
            restating.map(|(line, _)| *line).filter(|line| !line.text.ends_with(':')).collect();
        Candidate { statement, evidence, restated_by, overrules, hints: AgentHints::default() }
    }
}

/// Documentation covers many subjects, so the threshold is higher than for clustering comments.
fn is_same_subject(line: &Evidence, written: &Statement, stated: &Statement) -> bool {
    let similarity = written.meaning.similarity(&stated.meaning);
    let is_rule = || line.kind == EvidenceKind::Check || Statement::extract(&line.text).is_some();
    similarity >= MIN_SENTENCE_SIMILARITY || (similarity >= MIN_RULE_SIMILARITY && is_rule())
}

impl<'a> Candidate<'a> {
    pub fn list_occurrences(&self) -> impl Iterator<Item = &'a Evidence> {
        self.evidence.iter().copied().filter(|evidence| evidence.is_occurrence())
    }

    /// Merges the evidence of `other`, a candidate for the same rule.
    pub fn merge_evidence(&mut self, other: Self) {
        let ids: HashSet<_> = self.evidence.iter().map(|evidence| &evidence.id).collect();
        self.evidence
            .extend(other.evidence.into_iter().filter(|evidence| !ids.contains(&evidence.id)));
    }

    /// Lists the files in which the rule was violated.
    pub fn list_paths(&self) -> Vec<&'a str> {
        self.list_occurrences().filter_map(|evidence| evidence.path.as_deref()).collect()
    }

    pub fn count_occurrences(&self) -> Occurrences {
        let changes = |bots_only: bool| {
            let occurrences = self.list_occurrences().filter(|evidence| evidence.bot || !bots_only);
            occurrences
                .filter_map(|evidence| evidence.change.clone())
                .collect::<BTreeSet<ChangeId>>()
        };
        let by_people = self.list_occurrences().filter(|evidence| !evidence.bot).count();
        Occurrences {
            // A bot repeats itself on every line, so it counts once in a pull request.
            times: by_people + changes(true).len(),
            changes: changes(false).into_iter().collect(),
            by_bots: self.list_occurrences().any(|evidence| evidence.bot),
            by_people: by_people > 0,
        }
    }

    /// Requires two pull requests, or one and a convention. Evidence from bots alone requires two.
    pub fn is_established(&self) -> bool {
        let seen = self.count_occurrences();
        let is_written = self.evidence.iter().any(|evidence| !evidence.is_occurrence());
        let is_declared = || {
            let mut by_people = self
                .list_occurrences()
                .filter(|item| item.kind == EvidenceKind::Comment && !item.bot);
            by_people.any(|policy| {
                declares_policy(&policy.text)
                    && self
                        .list_occurrences()
                        .any(|other| other.id != policy.id && other.change.is_some())
            })
        };
        seen.changes.len() >= 2
            || (seen.changes.len() == 1 && seen.by_people && (is_written || is_declared()))
    }

    /// Returns the sort key: the most violations first, and candidates from bots alone last.
    pub fn compute_rank(&self) -> (bool, Reverse<(usize, usize, i32)>, String) {
        let seen = self.count_occurrences();
        let strength = (seen.times, seen.changes.len(), self.statement.quality);
        (seen.is_bots_only(), Reverse(strength), self.statement.rule.clone())
    }
}
