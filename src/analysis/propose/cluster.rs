//! Clusters paraphrases. Each statement is compared with a bounded number of others, so the time is
//! linear.

use std::collections::HashMap;

use super::language::{Meaning, TermId};
use super::statement::Statement;

/// The minimum similarity of two paraphrases.
const MIN_SIMILARITY: f32 = 0.5;
/// One-off tasks share words by chance more often than rules do.
const MIN_TASK_SIMILARITY: f32 = 0.7;
/// The maximum number of comparisons for one statement.
const MAX_COMPARISONS: usize = 64;
/// The maximum number of indexed wordings per cluster. With more, a cluster drifts from its rule.
const MAX_EXEMPLARS: usize = 4;

/// An inverted index of meanings, searched by the rarest terms first.
#[derive(Default)]
pub struct SimilarityIndex {
    entries: Vec<(usize, Meaning)>,
    by_term: HashMap<TermId, Vec<usize>>,
}

impl SimilarityIndex {
    pub fn insert(&mut self, key: usize, meaning: &Meaning) {
        for term in meaning.terms() {
            self.by_term.entry(term).or_default().push(self.entries.len());
        }
        self.entries.push((key, meaning.clone()));
    }

    /// Finds the entries on the same subject, of either polarity, by descending similarity.
    pub fn find_similar(&self, meaning: &Meaning) -> Vec<(usize, &Meaning)> {
        let mut lists: Vec<_> =
            meaning.terms().filter_map(|term| self.by_term.get(&term)).collect();
        lists.sort_by_key(|list| list.len());
        let mut neighbors: Vec<_> = lists.into_iter().flatten().take(MAX_COMPARISONS).collect();
        neighbors.sort_unstable();
        neighbors.dedup();
        let scored = neighbors
            .into_iter()
            .map(|position| &self.entries[*position])
            .map(|entry| (entry.1.similarity(meaning), entry));
        let mut similar: Vec<_> =
            scored.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY).collect();
        similar.sort_by(|a, b| b.0.total_cmp(&a.0));
        similar.into_iter().map(|(_, (key, meaning))| (*key, meaning)).collect()
    }
}

/// Returns each cluster as indices into `statements`, with its best wording first.
pub fn cluster_statements(statements: &[&Statement]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..statements.len()).collect();
    order.sort_by_key(|position| (-statements[*position].quality, &statements[*position].rule));
    let mut index = SimilarityIndex::default();
    let mut clusters: Vec<Cluster> = Vec::new();
    for position in order {
        let meaning = &statements[position].meaning;
        let is_close = |(cluster, exemplar): &(usize, &Meaning)| {
            let are_tasks = statements[position].is_one_off_task()
                && statements[clusters[*cluster].members[0]].is_one_off_task();
            !are_tasks || exemplar.similarity(meaning) >= MIN_TASK_SIMILARITY
        };
        let neighbors: Vec<_> = index
            .find_similar(meaning)
            .into_iter()
            .filter(is_close)
            .map(|(cluster, _)| cluster)
            .collect();
        let cluster_index = neighbors
            .into_iter()
            .find(|cluster| clusters[*cluster].can_include(meaning))
            .unwrap_or_else(|| {
                clusters.push(Cluster::default());
                clusters.len() - 1
            });
        let cluster = &mut clusters[cluster_index];
        cluster.members.push(position);
        if cluster.wordings.len() < MAX_COMPARISONS && !cluster.wordings.contains(&meaning) {
            cluster.wordings.push(meaning);
            if cluster.wordings.len() <= MAX_EXEMPLARS {
                index.insert(cluster_index, meaning);
            }
        }
    }
    clusters.into_iter().map(|cluster| cluster.members).collect()
}

#[derive(Default)]
struct Cluster<'a> {
    members: Vec<usize>,
    wordings: Vec<&'a Meaning>,
}

impl Cluster<'_> {
    fn can_include(&self, meaning: &Meaning) -> bool {
        let opposes = |other: &&Meaning| other.similarity(meaning) > 0.0 && other.opposes(meaning);
        !self.wordings.iter().any(opposes)
    }
}
