//! Makes one document of equal copies, and keeps copies that differ apart.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::account::{Fate, Variants, similarity};
use super::dialect::{form, restriction};
use super::draft::Draft;
use super::original::{Original, Targets};
use super::paragraphs::ParagraphIndex;
use super::{Job, original};
use crate::format::fields::Fields;
use crate::model::{Document, DocumentKind};
use crate::target::dialect::marker::strip_markers;
use crate::target::dialect::tool::ALLOWED_TOOLS;

/// The percentage of common words from which an original counts as a revision of its source.
const REVISION_SIMILARITY: u8 = 50;

/// Equal copies. The first one's fields go to every agent that has no copy of its own.
type Copies<'a> = Vec<Original<'a>>;

/// Drafts every document but the roots.
pub fn documents(job: &mut Job, mut originals: Vec<Original>) {
    // A native form says everything in the source's own words, and a symlink is only a second name.
    let is_link = |original: &Original| job.repository.link_above(original.path()).is_some();
    originals.sort_by_cached_key(|o| {
        (!o.reader.is_some_and(|r| r.format.native), is_link(o), o.path().clone())
    });
    let mut by_name: BTreeMap<(DocumentKind, String), Vec<Copies>> = BTreeMap::new();
    for copies in equal_copies(originals) {
        by_name.entry((copies[0].kind, original::key(&copies[0].name))).or_default().push(copies);
    }
    let sources = job.existing.documents.clone();
    let existing: HashMap<_, _> =
        sources.iter().map(|d| ((d.kind, original::key(&d.name)), d)).collect();
    for (id, mut variants) in by_name {
        let existing = existing.get(&id).copied();
        variants.retain(|copies| !existing.is_some_and(|source| merge_into(job, source, copies)));
        // A peer's sources are staged too, and an edit of its output must be imported whole.
        if let Some(source) = existing.filter(|source| !source.personal && job.peer.is_none()) {
            variants.retain_mut(|copies| match source.kind {
                DocumentKind::Rule => subtract_source(job, source, &sources, copies),
                _ => !decline_revision(job, source, copies),
            });
        }
        // Two files of one agent are two documents, however alike their names are.
        let labels: Targets = variants.iter().map(|copies| copies[0].label().into()).collect();
        let differ = labels.len() + usize::from(existing.is_some() && !labels.is_empty()) > 1;
        let mut listed: Vec<_> = existing
            .map(|d| (d.origin.to_string(), Vec::new(), &*d.body.text))
            .into_iter()
            .collect();
        for copies in &variants {
            let receivers: Targets =
                copies.iter().flat_map(|copy| copy.receivers.clone()).collect();
            let mut draft = draft(job, copies);
            if differ {
                draft.limit_to(&receivers);
            } else if let Some(key) = own_restriction(&draft, copies) {
                job.warn_restricted(copies[0].path(), "this subagent", key, &receivers);
                draft.limit_to(&receivers);
            }
            listed.push((
                job.add(draft, copies[0].label()),
                Vec::from_iter(receivers),
                &copies[0].text,
            ));
        }
        if differ {
            job.account
                .variants
                .push(Variants::of(format!("{} \"{}\"", id.0.noun(), id.1), listed));
        }
    }
}

/// What restricts every copy of a subagent in words that only its own agent has.
fn own_restriction<'d>(draft: &'d Draft, copies: &Copies) -> Option<&'d str> {
    (draft.kind == DocumentKind::Subagent && !draft.header.contains_key(ALLOWED_TOOLS))
        .then_some(())?;
    let of =
        |copy: &Original| restriction(draft.header.get(&*copy.reader?.target.name)?.as_object()?);
    copies.iter().map(of).collect::<Option<Vec<_>>>()?.pop()
}

/// Rules are known by their text alone. Anything else is called by its name.
fn equal_copies(originals: Vec<Original>) -> Vec<Copies> {
    let mut groups: Vec<Copies> = Vec::new();
    let mut candidates: HashMap<(DocumentKind, String), Vec<usize>> = HashMap::new();
    for original in originals {
        let by_text = original.kind == DocumentKind::Rule && !original.text.is_empty();
        let key = if by_text { original.text.clone() } else { original::key(&original.name) };
        let alike = candidates.entry((original.kind, key)).or_default();
        let has_name = |copy: &Original| original::key(&copy.name) == original::key(&original.name);
        let fits = |at: &usize| {
            let is_second = |copy: &Original| {
                copy.label() == original.label()
                    && (!has_name(copy) || copy.header != original.header)
            };
            groups[*at][0].has_content_of(&original) && !groups[*at].iter().any(is_second)
        };
        match alike.iter().copied().filter(fits).min_by_key(|at| !has_name(&groups[*at][0])) {
            Some(at) => groups[at].push(original),
            None => {
                alike.push(groups.len());
                groups.push(vec![original]);
            }
        }
    }
    groups
}

/// Accounts for the copies as merged, if an existing source gives their agents the same.
fn merge_into(job: &mut Job, source: &Document, copies: &Copies) -> bool {
    let first = &copies[0];
    let same_file = |(a, b): (&crate::model::SupportingFile, &original::Attachment)| {
        a.path.as_str() == b.below_skill && *a.bytes == *b.bytes
    };
    let is_same = Draft::of(first).body_at(source.origin.as_str(), &|_| None) == *source.body.text
        && source.files.len() == first.files.len()
        && source.files.iter().zip(&first.files).all(same_file)
        && copies.iter().all(|copy| says_no_more(job, source, copy));
    for place in copies.iter().filter(|_| is_same).flat_map(Original::all_places) {
        job.account.record(&place, Fate::Merged, source.origin.as_str());
        job.take_over(&place);
    }
    is_same
}

/// Whether `copies` and `source` are two revisions of one document for the same agents.
fn is_revision(source: &Document, copies: &Copies) -> bool {
    let text = Draft::of(&copies[0]).body_at(source.origin.as_str(), &|_| None);
    let to_word_lines = |text: &str| Vec::from_iter(text.split_whitespace()).join("\n");
    copies.iter().flat_map(|copy| &copy.receivers).all(|target| source.audience.includes(target))
        && similarity(&to_word_lines(&source.body.text), &to_word_lines(&text))
            >= REVISION_SIMILARITY
}

/// Reduces the rule `copies` to the paragraphs that `source` and the rules from earlier imports of
/// them lack. Returns whether anything remains to import.
fn subtract_source(
    job: &mut Job,
    source: &Document,
    sources: &[Document],
    copies: &mut Copies,
) -> bool {
    let has_fields =
        |document: &Document| copies.iter().all(|copy| says_no_more(job, document, copy));
    let prefix = format!("{}-{}", original::key(&source.name), copies[0].label());
    let is_earlier_import = |document: &&Document| {
        let mut names = document.origin.as_str().rsplit('/');
        document.kind == DocumentKind::Rule
            && !document.personal
            && names.next().is_some_and(|name| name.starts_with(&prefix))
            && has_fields(document)
    };
    let mut holders: Vec<_> = sources.iter().filter(is_earlier_import).collect();
    let has_all_fields = !holders.is_empty() || has_fields(source);
    holders.extend((has_fields(source) || is_revision(source, copies)).then_some(source));
    let receivers = copies.iter().flat_map(|copy| copy.receivers.clone()).collect();
    let difference = ParagraphIndex::new(&holders).subtract_from(&copies[0].text, None, &receivers);
    let is_redundant = difference.missing_text.is_empty() && has_all_fields;
    for copy in copies.iter_mut() {
        copy.text = strip_markers(&difference.missing_text);
        for holder in
            difference.sources.iter().chain([&source].into_iter().filter(|_| is_redundant))
        {
            job.account.record(&copy.places[0], Fate::Merged, holder.origin.as_str());
        }
        if is_redundant {
            job.take_over(&copy.places[0]);
        }
    }
    !is_redundant
}

/// Leaves `copies` alone if they are a revision of `source`, and returns whether it did. Half a
/// skill, command or subagent is useless, and a second one would compete with `source`.
fn decline_revision(job: &mut Job, source: &Document, copies: &Copies) -> bool {
    let is_declined = source.kind != DocumentKind::Check && is_revision(source, copies);
    let reason = format!(
        "it differs from {}; copy what you need there, then delete it",
        source.origin.short()
    );
    for place in copies.iter().filter(|_| is_declined).flat_map(Original::all_places) {
        job.account.explain(&place, Fate::LeftAlone, &reason);
    }
    is_declined
}

fn says_no_more(job: &Job, source: &Document, copy: &Original) -> bool {
    let has_fields = match copy.reader {
        Some(reader) => reader.encode_fields(source).is_some_and(|given| {
            let is_given = |(key, value)| {
                given
                    .get(key)
                    .is_some_and(|own| crate::target::dialect::document::is_equivalent(own, value))
            };
            copy.native.iter().all(is_given)
        }),
        None => super::dialect::probe(copy.kind, &copy.header, &job.names).is_ok_and(|own| {
            copy.native.is_empty()
                && own.activation == *source.get_activation(copy.label())
                && ["", source.get_description(copy.label())].contains(&own.description.as_str())
        }),
    };
    has_fields && copy.receivers.iter().all(|target| source.audience.includes(target))
}

fn draft(job: &Job, copies: &Copies) -> Draft {
    let mut draft = Draft::of(&copies[0]);
    let described = copies.iter().find_map(|copy| copy.header.get("description"));
    if let Some(description) = described.filter(|_| !draft.header.contains_key("description")) {
        draft.header.shift_insert(0, "description".into(), description.clone());
    }
    // A skill's tool list is an approval, so it goes into the tables of the agents that had it.
    let is_foreign = |copy: &Original| copy.reader.is_some_and(|reader| !reader.format.native);
    if draft.kind == DocumentKind::Skill && copies.iter().all(is_foreign) {
        draft.header.shift_remove(ALLOWED_TOOLS);
    }
    let mut tables = Fields::new();
    for (index, copy) in copies.iter().enumerate() {
        draft.collect_comments(job.repository, copy);
        let (target, table) = match copy.reader {
            Some(reader) => {
                let table =
                    form::own_table(reader, &draft.name, &draft.header, &copy.native, &job.names);
                (Some(reader.target), table)
            }
            None => (copy.owner, rule_table(&draft.header, copy)),
        };
        if let Some(target) = target.filter(|_| !table.is_empty()) {
            tables.entry(&*target.name).or_insert(Value::Object(table));
        }
        if index > 0 {
            draft.places.extend(copy.all_places());
        }
    }
    draft.header.extend(tables);
    draft
}

/// Where this copy of a rule departs from `shared`.
fn rule_table(shared: &Fields, copy: &Original) -> Fields {
    let differs = |key: &str| shared.get(key) != copy.header.get(key);
    let is_scoped = copy.header.get("activation").is_some_and(|mode| mode == "paths");
    let loads_otherwise = differs("activation") || (is_scoped && differs("globs"));
    let mut table = copy.header.clone();
    table.retain(|key, _| if key == "description" { differs(key) } else { loads_otherwise });
    table.extend(copy.native.clone());
    table
}
