//! Brings agents' files and other tools' sources into `.stdai/`, and hand edits back to it.
//!
//! It only reads, and gives [`Edits`] for `apply` to carry out. Each step takes the [`Job`]: it
//! stages sources, takes originals over, and accounts for every file that it looks at.

mod account;
mod adopt;
mod boilerplate;
mod dialect;
mod draft;
mod job;
mod merge;
mod native;
mod original;
mod paragraphs;
mod peers;
mod policy;
mod repository;
mod roots;
pub mod scaffold;
mod servers;
mod staged;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

pub use self::account::{Account, Fate, Line, Variants};
pub use self::adopt::adopt;
use self::job::Job;
use self::native::Loads;
use self::original::Original;
pub use self::peers::Tool;
use self::repository::{HAS_SECTION, OWN_OUTPUT, Repository};
use self::staged::Staged;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::import::scaffold::Scaffold;
use crate::model::DocumentKind;
use crate::model::output::{Content, Output, RenderResult, TargetName};
use crate::project::Project;
use crate::project::plan::Edits;
use crate::source::{LoadOptions, Sources, Tree};

/// What an import would do.
#[derive(Debug)]
pub struct Import {
    /// Empty if there is nothing new.
    pub edits: Edits,
    pub account: Account,
    /// The agents that it enables.
    pub enabled: Vec<TargetName>,
    pub warnings: Vec<Diagnostic>,
}

/// Without `from`, a repository that is no project yet is searched for other tools' sources too.
/// `scaffold` says what else a new config holds.
pub fn import(
    project: &Project,
    from: Option<Tool>,
    scaffold: Scaffold,
    options: &LoadOptions,
) -> Result<Import> {
    let root = project.root();
    let catalog = project.load_catalog(&Tree::on_disk(root))?;
    let repository = Repository::open(root, &catalog)?;
    let mut job = Job::new(&repository, Staged::new(root), scaffold, options)?;
    let known: Vec<_> = job.existing.config.targets.keys().cloned().collect();

    peers::import(&mut job, from)?;
    import_native(&mut job)?;
    let has_news = job.has_drafts() || job.account.lines().any(|line| line.fate != Fate::LeftAlone);
    let (rendered, originals) = if has_news { job.settle()? } else { Default::default() };
    originals.iter().for_each(|place| job.take_over(place));
    for (path, importer) in std::mem::take(&mut job.kept_imports) {
        if !job.account.covers(&path) {
            job.account.leave(&path, format!("the text of {importer} still imports it from there"));
        }
    }
    native::account_for_the_rest(&mut job);
    job.take_over_links();
    repository.check_reads()?;

    let Job { existing, staged, mut edits, account, mut warnings, mut targets, .. } = job;
    warnings.extend(obstacles(&rendered, &account));
    warnings.extend(stale_mentions(&existing, &rendered, &account));
    targets.retain(|name| has_news && !known.iter().any(|known| **known == **name));
    if has_news {
        staged.add_to(&mut edits);
    }
    Ok(Import { edits, account, enabled: targets.into_iter().collect(), warnings })
}

fn import_native(job: &mut Job) -> Result<()> {
    let loads = Loads::of(job.repository);
    job.top_level = loads.top_level();
    let mut originals = native::find(job);
    originals.retain_mut(|original| !peers::take_generated(job, original) && admit(job, original));
    boilerplate::strip_boilerplate(job.repository, &mut originals);
    roots::leave_pointed_at(job, &mut originals);
    let servers = servers::find(job);
    job.targets.extend(loads.listed().map(|(target, _)| target.name.clone()));
    policy::import(job)?;
    native::enable_agents(job, &mut originals);
    loads.add_receivers(job, &mut originals);

    roots::prepare(job, &loads, &mut originals);
    let (roots, documents) =
        originals.into_iter().partition(|original| original.kind == DocumentKind::Root);
    merge::documents(job, documents);
    roots::merge(job, roots);
    servers::merge(job, servers)
}

/// Completes a document that may go into shared sources, or says why it may not.
fn admit(job: &mut Job, original: &mut Original) -> bool {
    let verdict =
        job.repository.check_shared(original.path()).and_then(|()| original.check_secrets());
    if let Err(reason) = &verdict {
        job.account.explain(&original.places[0], Fate::LeftAlone, reason);
    } else if original.kind == DocumentKind::Skill {
        original.files = native::attachments(job.repository, original.path(), &mut job.account);
    }
    verdict.is_ok()
}

/// The files that stay, although an apply will want their place.
fn obstacles(rendered: &RenderResult, account: &Account) -> Vec<Diagnostic> {
    let files =
        rendered.outputs.iter().filter(|output| matches!(output.content, Content::File { .. }));
    let lines = files
        .filter_map(|output| account.of_file(&output.path))
        .filter(|line| line.fate == Fate::LeftAlone);
    let is_generated = |reason: &str| {
        [OWN_OUTPUT, HAS_SECTION].contains(&reason) || reason.starts_with("stdagent")
    };
    let warning = |line: &Line| {
        let reason = line.reason.as_deref().filter(|reason| !is_generated(reason))?;
        let message =
            format!("{} is in the way of an output, and was not imported: {reason}", line.path);
        let help = "`ruleform apply` stops at it; move or repair it first";
        Some(
            Diagnostic::warning(DiagnosticCode::LeftInTheWay, message)
                .at(Location::file(&line.path))
                .help(help),
        )
    };
    lines.filter_map(warning).collect()
}

/// Links are rewritten, but a path in running text is the author's to change.
fn stale_mentions(
    sources: &Sources,
    rendered: &RenderResult,
    account: &Account,
) -> Vec<Diagnostic> {
    let stays = |line: &Line| Output::find_by_path(&rendered.outputs, line.path.as_str()).is_some();
    let moved = account
        .lines()
        .filter(|line| line.entry.is_none() && line.path.as_str().starts_with('.') && !stays(line));
    let moved: HashMap<_, _> =
        moved.filter_map(|line| Some((line.path.as_str(), line.sources.first()?))).collect();
    let mut warnings = Vec::new();
    for document in sources.documents.iter().filter(|_| !moved.is_empty()) {
        let words =
            document.body.text.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:*@".contains(c));
        let named: BTreeSet<_> =
            words.filter_map(|word| moved.get_key_value(word.trim_end_matches('.'))).collect();
        let Some((path, source)) = named.first() else { continue };
        let others = if named.len() > 1 {
            format!(", and {} more that move", named.len() - 1)
        } else {
            String::new()
        };
        let message = format!("this text names {path}, which moves to {source}{others}");
        warnings.push(
            Diagnostic::warning(DiagnosticCode::StaleMention, message)
                .at(Location::file(&document.origin)),
        );
    }
    warnings
}
