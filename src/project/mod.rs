//! The library's entry point: load a project, plan, and apply.

pub mod apply;
pub mod plan;
pub mod state;

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::model::TargetNames;
use crate::model::output::{Content, Output, RenderResult, Segment};
pub use crate::project::apply::{Applied, ProjectLock};
use crate::project::plan::{
    Change, Disk, Edits, Goal, Plan, PlanOptions, RecordedOutput, Records, Retention, SavedPlan,
    UndoOptions,
};
use crate::project::state::stat_cache::CachedPlan;
use crate::project::state::{Run, RunStatus, State, stat_cache};
use crate::source::{LoadOptions, PinChange, Pull, PullRequest, Sources, Tree};
use crate::system::home::Home;
use crate::system::recorder::{Access, AccessRecorder};
use crate::target::Catalog;
use crate::{render, source};

/// A directory that has, or is about to get, a `.stdai/`.
#[derive(Clone, Debug)]
pub struct Project {
    root: Utf8PathBuf,
    options: LoadOptions,
    home: Option<Home>,
    recorder: AccessRecorder,
    /// Receives each path that [`Self::load`] reads.
    read_listener: Option<Sender<Access>>,
}

/// A project's valid sources, and the outputs that they call for.
#[derive(Debug)]
pub struct Loaded {
    pub(crate) catalog: Catalog,
    pub(crate) sources: Sources,
    pub(crate) rendered: RenderResult,
}

impl Project {
    /// Reads nothing yet.
    pub fn open(root: &Utf8Path, options: LoadOptions) -> Self {
        let (home, recorder, read_listener) = Default::default();
        Self { root: root.to_owned(), options, home, recorder, read_listener }
    }

    /// User scope: the `.stdai/` in a home directory, whose outputs go to the agents' user-level paths.
    pub fn open_home(directory: &Utf8Path, options: LoadOptions) -> Self {
        let home = Home { variable: options.variable.unwrap_or(|_| None) };
        Self { home: Some(home), ..Self::open(directory, options) }
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// This project, for one round of [`Self::load`], [`Self::plan`] and [`Self::apply`] after which
    /// [`Self::load_cached_plan`] can answer.
    #[must_use]
    pub(crate) fn with_access_recording(&self) -> Self {
        // Home variables move outputs, and no file shows that they have changed.
        let recorder =
            if self.home.is_none() { AccessRecorder::new() } else { AccessRecorder::default() };
        Self { recorder, ..self.clone() }
    }

    #[must_use]
    pub(crate) fn with_read_listener(&self, listener: Sender<Access>) -> Self {
        Self { read_listener: Some(listener), ..self.clone() }
    }

    /// The empty plan, and the config's `verbose`, if metadata alone shows that nothing has changed
    /// since a recorded apply. `None` means that a full plan is needed.
    pub(crate) fn load_cached_plan(&self, options: &PlanOptions) -> Option<(Plan, bool)> {
        let is_asked = options.is_whole() && self.home.is_none();
        let CachedPlan { notes, in_sync, verbose, personal_paths } =
            is_asked.then(|| stat_cache::read(&self.root))??;
        let work = plan::Transaction { personal_paths, ..Default::default() };
        Some((self.bind_plan(Plan { notes, in_sync, work, ..Plan::default() }), verbose))
    }

    /// Every target, with the paths that it has in this project's scope.
    pub(crate) fn load_catalog(&self, tree: &Tree) -> Result<Catalog> {
        let catalog = Catalog::new(&source::descriptors(tree)?)?;
        Ok(match self.home {
            Some(home) => catalog.into_user_scope(&|name| home.resolve_variable(&self.root, name)),
            None => catalog,
        })
    }

    /// Reads the sources and renders them. An error holds every problem that was found.
    pub fn load(&self) -> Result<Loaded> {
        let tree = self.open_tree();
        let catalog = self.load_catalog(&tree)?;
        let sources = source::parse(&tree, &catalog.names(), &self.options)?;
        let mut rendered = render::render(&sources, &catalog)?;
        rendered.outputs.iter_mut().for_each(|output| output.personal |= sources.is_private);
        Ok(Loaded { catalog, sources, rendered })
    }

    /// The sources alone, with the names of the targets.
    pub(crate) fn load_sources(&self) -> Result<(TargetNames, Sources)> {
        let names = self.load_target_names()?;
        let sources = source::parse(&self.open_tree(), &names, &self.options)?;
        Ok((names, sources))
    }

    /// Fetches the git sources into the cache, and plans the change to their pins.
    pub(crate) fn plan_pull(&self, request: PullRequest) -> Result<(Pull, Plan)> {
        let tree = self.open_tree();
        let (config, warnings) = source::config(&tree, &self.load_target_names()?)?;
        let pull = source::pull(&tree, &config, &self.options, request)?;
        let mut plan = self.plan_edits(&build_pin_edits(pull.pins.as_ref()))?;
        plan.warnings.extend(warnings);
        Ok((pull, plan))
    }

    /// Compares the outputs with the disk, and writes nothing. [`Plan::status`] sums the result up.
    pub fn plan(&self, loaded: &Loaded, options: &PlanOptions) -> Result<Plan> {
        let Loaded { catalog, sources, rendered } = loaded;
        let disk = self.open_disk();
        let mut plan = plan::plan(&disk, catalog, &sources.config, rendered, options)?;
        plan.warnings.splice(..0, sources.warnings.iter().cloned());
        if options.goal == Goal::Apply {
            plan.warnings.extend(sources.list_secret_warnings());
            build_pin_edits(sources.pins.as_ref()).add_files_to(&disk, &mut plan)?;
            let notes = render::report_hand_written_files(rendered, sources, catalog, &|path| {
                disk.has_file(path) && !plan.deletes(path)
            });
            plan.notes
                .extend(notes.into_iter().filter(|note| plan.in_sync.contains_key(&note.target)));
            plan.notes.sort();
        }
        disk.check_git()?;
        let is_clean = plan.warnings.is_empty()
            && !changes_mentioned_path(&plan, loaded)
            && !plan.changes.iter().any(Change::is_blocked);
        if is_clean && options.is_whole() && !options.check && !options.no_prune {
            let mut in_sync: BTreeMap<_, _> = plan.in_sync.keys().map(|t| (t.clone(), 0)).collect();
            for target in rendered.outputs.iter().flat_map(|output| &output.targets) {
                in_sync.entry(target.clone()).and_modify(|count| *count += 1);
            }
            let (notes, verbose) = (plan.notes.clone(), sources.config.verbose);
            let personal_paths = plan.work.personal_paths.clone();
            plan.work.cached_plan = Some(CachedPlan { notes, in_sync, verbose, personal_paths });
        }
        Ok(self.bind_plan(plan))
    }

    /// Becomes the project's only writer, calling `on_wait` first if another run is. Take it
    /// before loading and planning, or that other run will make the plan stale.
    pub fn lock(&self, on_wait: impl FnOnce()) -> Result<ProjectLock> {
        Ok(ProjectLock::acquire(&self.root, self.home, on_wait)?)
    }

    /// Does what a plan says, or nothing: a blocked file, a file that has changed since planning
    /// and a failed write all leave the project as it was. Blocked entries are skipped.
    ///
    /// `lock` and `plan` must be this project's, and [`Plan::changes`] must be as planned.
    pub fn apply(&self, lock: &ProjectLock, plan: &Plan) -> Result<Applied> {
        self.check_root("lock", lock.root())?;
        let is_unmodified = match &plan.provenance {
            Some((root, hash)) => {
                self.check_root("plan", root).map(|()| *hash == plan.hash_changes())?
            }
            None => plan.changes.is_empty(),
        };
        if !is_unmodified {
            let error = Diagnostic::error(
                DiagnosticCode::PlanModified,
                "`plan.changes` was modified after planning",
            );
            return Err(error.help("narrow a plan with `PlanOptions` instead").into());
        }
        apply::apply(lock, plan, &self.recorder)
    }

    /// Plans changes to source files, and take-overs. It needs no valid sources.
    pub(crate) fn plan_edits(&self, edits: &Edits) -> Result<Plan> {
        Ok(self.bind_plan(edits.plan(&self.open_disk())?))
    }

    /// Applies a plan of edits, then brings the outputs up to date, as one run in the history.
    ///
    /// It gives the second plan. If that one is stopped, the edits stay and no output changes.
    /// If the edited sources do not load, or a write fails, the edits are undone.
    pub(crate) fn apply_and_sync(&self, lock: &ProjectLock, edits: &Plan) -> Result<Plan> {
        let run = self.apply(lock, edits)?.run;
        let sync = || {
            let mut plan = self.plan(&self.load()?, &PlanOptions::default())?;
            plan.work.part_of = run;
            if run.is_some() && plan.work.retention == Retention::NotThis {
                plan.work.retention = Retention::All;
            }
            if !plan.is_stopped() {
                self.apply(lock, &plan)?;
            }
            Ok(plan)
        };
        let synced = sync();
        if synced.is_err() && run.is_some() {
            self.apply(lock, &self.plan_undo(&UndoOptions { run, force: false })?)?;
        }
        synced
    }

    /// Undoes the newest run if it is an interrupted one of `commands` and its files are as it left
    /// them. Its partial sources would otherwise count as the user's own.
    pub(crate) fn roll_back_interrupted_run(
        &self,
        lock: &ProjectLock,
        commands: &[&str],
    ) -> Result<Option<Run>> {
        let newest = match self.history() {
            Err(error) if state::is_damage(&error) => None,
            runs => runs?.into_iter().find(|run| run.command != "undo"),
        };
        let Some(run) = newest.filter(|run| {
            run.status == RunStatus::Interrupted && commands.contains(&run.command.as_str())
        }) else {
            return Ok(None);
        };
        let plan = self.plan_undo(&UndoOptions { run: Some(run.id), force: false })?;
        if plan.is_stopped() {
            return Ok(None);
        }
        self.apply(lock, &plan).map(|_| Some(run))
    }

    /// Whether the config has `dry_run = true`, whatever else is wrong with the sources.
    pub(crate) fn is_dry_run_configured(&self) -> bool {
        let text = fs_err::read(self.root.join(crate::base::layout::CONFIG))
            .ok()
            .and_then(|b| crate::base::text::decode(&b));
        let config = text.and_then(|text| toml_edit::Document::parse(text).ok());
        config.is_some_and(|config| {
            config.get("dry_run").and_then(|item| item.as_bool()) == Some(true)
        })
    }

    /// Plans to put every file of a past run back as it was, to the byte.
    pub fn plan_undo(&self, options: &UndoOptions) -> Result<Plan> {
        Ok(self.bind_plan(plan::plan_undo(&self.open_disk(), options)?))
    }

    /// The runs whose old bytes are kept, newest first.
    pub fn history(&self) -> Result<Vec<Run>> {
        State::open(&self.root)?.map_or(Ok(Vec::new()), |state| state.list_runs())
    }

    /// Forgets every run and its old bytes, and gives their number.
    pub fn clear_history(&self, lock: &ProjectLock) -> Result<usize> {
        self.check_root("lock", lock.root())?;
        apply::clear_history(lock)
    }

    /// The text of a file from which [`Self::plan_saved`] gives this plan again.
    pub fn save_plan(&self, loaded: &Loaded, options: &PlanOptions, plan: &Plan) -> Result<String> {
        Ok(SavedPlan::new(&self.open_disk(), &loaded.rendered, options, plan)?.to_json())
    }

    /// The plan that was saved in `file`. It is refused if a source or an output has changed since.
    pub fn plan_saved(&self, loaded: &Loaded, file: &Utf8Path) -> Result<Plan> {
        let saved = SavedPlan::read(file)?;
        let mut plan = self.plan(loaded, saved.options())?;
        let fresh = SavedPlan::new(&self.open_disk(), &loaded.rendered, saved.options(), &plan)?;
        let is_pinned = |source: &crate::model::NamedSource| {
            matches!(source.location, crate::model::SourceLocation::Git(_))
        };
        let has_all_inputs = loaded.sources.borrowed.is_empty()
            && loaded.sources.config.sources.values().all(is_pinned);
        plan.warnings.extend(saved.check_against(&fresh, has_all_inputs)?);
        Ok(plan)
    }

    /// What the lock file and the state say that ruleform wrote or took over.
    pub(crate) fn read_records(&self) -> Result<Records> {
        Records::read(&self.open_disk())
    }

    /// An output as it was last written, with its segments. `None` if those bytes are unavailable.
    pub(crate) fn read_last_written(
        &self,
        loaded: &Loaded,
        records: &Records,
        path: &ProjectPath,
    ) -> Result<Option<RecordedOutput>> {
        let output = Output::find_by_path(&loaded.rendered.outputs, path.as_str());
        let desired = output.and_then(|output| match &output.content {
            Content::File { segments, .. } => Some(Segment::concat_bytes(segments)),
            Content::Entries(_) => None,
        });
        records.read_last_written(&self.open_disk(), path, desired)
    }

    fn bind_plan(&self, plan: Plan) -> Plan {
        Plan { provenance: Some((self.root.clone(), plan.hash_changes())), ..plan }
    }

    /// Fails unless `root`, which the argument `name` was made for, is this project's directory.
    fn check_root(&self, name: &str, root: &Utf8Path) -> Result<()> {
        if root == self.root || root.canonicalize()? == self.root.canonicalize()? {
            return Ok(());
        }
        let message = format!("`{name}` belongs to the project in {root}, not to {}", self.root);
        let error = Diagnostic::error(DiagnosticCode::WrongProject, message);
        Err(error.help(format!("get `{name}` from this `Project`")).into())
    }

    fn open_tree(&self) -> Tree {
        let recorder = self.recorder.with_listener(self.read_listener.clone());
        let tree = Tree::on_disk_before(&self.root, &recorder);
        if self.home.is_some() { tree.including_ignored() } else { tree }
    }

    fn load_target_names(&self) -> Result<TargetNames> {
        Ok(Catalog::new(&source::descriptors(&self.open_tree())?)?.names())
    }

    pub(crate) fn open_disk(&self) -> Disk {
        Disk::new(&self.root).with_home(self.home).with_recorder(&self.recorder)
    }
}

/// Whether applying `plan` creates, deletes or ignores a file that a source mentions, in which
/// case the next load can render other outputs.
fn changes_mentioned_path(plan: &Plan, loaded: &Loaded) -> bool {
    let mentioned = &loaded.sources.mentioned;
    let is_output = |path: &ProjectPath| {
        Output::find_by_path(&loaded.rendered.outputs, path.as_str()).is_some()
    };
    plan.work.steps.iter().any(|step| match step.path.as_str() {
        ".gitignore" => mentioned.iter().any(is_output),
        _ => {
            [&step.before, &step.after].contains(&&plan::FileState::Absent)
                && mentioned.binary_search(&step.path).is_ok()
        }
    })
}

fn build_pin_edits(change: Option<&PinChange>) -> Edits {
    let mut edits = Edits::new("pull");
    if let Some(PinChange { path, old, new }) = change.cloned() {
        match (old, new) {
            (None, new) => edits.create(path, new.unwrap_or_default()).with_cause("the first pin"),
            (Some(old), Some(new)) => edits.replace(path, old, new).with_cause("a source changed"),
            (Some(old), None) => edits.delete(path, old).with_cause("no git source is left"),
        };
    }
    edits
}

#[cfg(test)]
mod tests;
