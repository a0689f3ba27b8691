use tempfile::TempDir;

use super::*;
use crate::base::error::Error;

const ROOT: &str = ".stdai/standards/root.md";

fn path(text: &str) -> ProjectPath {
    ProjectPath::new(text).unwrap()
}

fn empty() -> (TempDir, Project) {
    let directory = TempDir::new().unwrap();
    let project = Project::open(directory.path().try_into().unwrap(), LoadOptions::default());
    (directory, project)
}

fn first_sources() -> Edits {
    let mut edits = Edits::new("import");
    edits.create(path(crate::base::layout::CONFIG), "version = \"1.0\"\n[targets.claude-code]\n");
    edits.create(path(ROOT), "Be brief.\n");
    edits
}

impl Project {
    fn put(&self, file: &str, text: &str) {
        fs_err::write(self.root.join(file), text).unwrap();
    }

    fn text(&self, file: &str) -> Option<String> {
        fs_err::read_to_string(self.root.join(file)).ok()
    }

    fn sync(&self, edits: &Edits) -> Result<Plan> {
        self.apply_and_sync(&self.lock(|| ())?, &self.plan_edits(edits)?)
    }

    fn carry_out(&self, plan: Result<Plan>) -> Result<Applied> {
        self.apply(&self.lock(|| ())?, &plan?)
    }

    fn next_plan(&self) -> Result<Plan> {
        self.plan(&self.load()?, &PlanOptions::default())
    }
}

#[test]
fn edits_and_the_apply_that_follows_are_undone_as_one() {
    let (_directory, project) = empty();
    project.put("CLAUDE.md", "By hand.\n");
    let mut edits = first_sources();
    edits.take_over(path("CLAUDE.md"));
    project.sync(&edits).unwrap();
    assert!(project.text("CLAUDE.md").unwrap().contains("Be brief."));
    let history = project.history().unwrap();
    assert_eq!((history.len(), &*history[0].command, history[0].kept), (1, "import", true));

    project.carry_out(project.plan_undo(&UndoOptions::default())).unwrap();
    assert_eq!(project.text("CLAUDE.md").unwrap(), "By hand.\n");
    assert_eq!(project.text(ROOT), None);
    assert!(project.read_records().unwrap().paths().is_empty());
}

#[test]
fn edits_that_break_the_sources_are_taken_back() {
    let (_directory, project) = empty();
    project.sync(&first_sources()).unwrap();
    let mut edits = Edits::new("adopt");
    edits.replace(path(ROOT), "Be brief.\n", "---\ntype: [\n");
    assert!(project.sync(&edits).is_err());
    assert_eq!(project.text(ROOT).unwrap(), "Be brief.\n");
}

#[test]
fn a_source_that_is_not_as_expected_is_never_overwritten() {
    let (_directory, project) = empty();
    project.sync(&first_sources()).unwrap();
    project.put(ROOT, "\u{feff}Newer.\r\n");
    assert!(project.plan_edits(&first_sources()).unwrap().is_stopped());
    let mut edits = Edits::new("adopt");
    edits.replace(path(ROOT), "Be brief.\n", "Mine.\n");
    assert!(project.plan_edits(&edits).unwrap().is_stopped());
    edits.replace(path(ROOT), "Newer.\n", "Mine.\n");
    project.sync(&edits).unwrap();
    assert_eq!(project.text(ROOT).unwrap(), "\u{feff}Mine.\r\n");
}

#[cfg(unix)]
#[test]
fn take_overs_hold_in_a_fresh_clone() {
    let (_directory, project) = empty();
    project.put("GEMINI.md", "By hand.\n");
    project.put(".mcp.json", r#"{"mcpServers": {"taken": {}, "mine": {}}}"#);
    std::os::unix::fs::symlink("GEMINI.md", project.root.join("CLAUDE.md")).unwrap();
    let mut edits = first_sources();
    edits.take_over(path("GEMINI.md"));
    edits.take_over(path("CLAUDE.md"));
    let slot = crate::format::editor::EntryAddress::Key(vec!["mcpServers".into(), "taken".into()]);
    edits.take_over_entry(path(".mcp.json"), slot, &serde_json::json!({}), "server");
    project.carry_out(project.plan_edits(&edits)).unwrap();

    fs_err::remove_file(project.root.join(".stdai/state/state.db")).unwrap();
    project.carry_out(project.next_plan()).unwrap();
    assert!(project.text("CLAUDE.md").unwrap().contains("Be brief."));
    assert_eq!(project.text("GEMINI.md"), None);
    let shared = project.text(".mcp.json").unwrap();
    assert!(shared.contains("mine") && !shared.contains("taken"), "{shared}");
}

#[test]
fn a_file_that_changes_after_planning_rolls_the_run_back() {
    let (_directory, project) = empty();
    project.sync(&first_sources()).unwrap();
    project.put(ROOT, "Be briefer.\n");
    project.put(".stdai/standards/mcp.json", r#"{"servers": {"docs": {"command": "docs"}}}"#);
    let plan = project.next_plan();
    project.put("CLAUDE.md", "Saved just now.\n");
    assert!(matches!(project.carry_out(plan), Err(Error::Refused(_))));
    assert_eq!(project.text("CLAUDE.md").unwrap(), "Saved just now.\n");
    assert_eq!(project.text(".mcp.json"), None);
}

#[test]
fn a_foreign_lock_a_foreign_plan_and_a_modified_plan_are_refused() {
    let ((_directory, project), (_other_directory, other)) = (empty(), empty());
    let plan = project.plan_edits(&first_sources()).unwrap();
    let mut narrowed = plan.clone();
    narrowed.changes.pop();
    let (lock, other_lock) = (project.lock(|| ()).unwrap(), other.lock(|| ()).unwrap());
    for (result, expected) in [
        (project.apply(&other_lock, &plan), DiagnosticCode::WrongProject),
        (other.apply(&other_lock, &plan), DiagnosticCode::WrongProject),
        (project.apply(&lock, &narrowed), DiagnosticCode::PlanModified),
    ] {
        assert!(matches!(result, Err(Error::Invalid(errors)) if errors[0].code == expected));
    }
    assert_eq!((project.text(ROOT), other.text(ROOT)), (None, None));
}

#[test]
fn the_last_written_bytes_outlast_edits_to_both_sides() {
    let (_directory, project) = empty();
    project.sync(&first_sources()).unwrap();
    let written = project.text("CLAUDE.md").unwrap();
    project.put("CLAUDE.md", "Edited.\n");
    project.put(ROOT, "Changed.\n");
    let (loaded, records) = (project.load().unwrap(), project.read_records().unwrap());
    let recorded =
        project.read_last_written(&loaded, &records, &path("CLAUDE.md")).unwrap().unwrap();
    assert_eq!(recorded.bytes, written.as_bytes());
    let body = recorded
        .segments
        .iter()
        .find(|segment| segment.role == crate::model::output::SegmentKind::Body)
        .unwrap();
    assert_eq!(written[body.range.clone()].trim(), "Be brief.");
}

/// A project after a recorded apply, with a skill, a nested root and an `@word` that names no file.
#[cfg(unix)]
fn create_cached_project() -> (TempDir, Project) {
    let directory = TempDir::new().unwrap();
    let root = Utf8PathBuf::try_from(directory.path().canonicalize().unwrap()).unwrap();
    let project = Project::open(&root, LoadOptions::default());
    for (file, text) in [
        (
            crate::base::layout::CONFIG,
            "version = \"1.0\"\n[targets.claude-code]\n[targets.codex]\n",
        ),
        (ROOT, "Be brief.\n"),
        (".stdai/standards/rules/a.md", "---\nglobs: src/**\n---\nSee @notes.md\n"),
        (".stdai/standards/nested/svc/root.md", "Mind the queue.\n"),
        (".stdai/standards/skills/s/SKILL.md", "Run it.\n"),
        (".stdai/standards/skills/s/run.sh", "true\n"),
    ] {
        fs_err::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        project.put(file, text);
    }
    // A source that is as young as the run is not vouched for.
    std::thread::sleep(std::time::Duration::from_millis(25));
    let round = project.with_access_recording();
    round.carry_out(round.next_plan()).unwrap();
    (directory, project)
}

#[cfg(unix)]
#[test]
fn a_settled_project_gives_the_plan_that_reading_it_gives() {
    let (_directory, project) = create_cached_project();
    project.put("main.rs", "");
    project.put("svc/queue.rs", "");
    let (quick, _) = project.load_cached_plan(&PlanOptions::default()).unwrap();
    let full = project.next_plan().unwrap();
    assert!(full.is_empty() && !full.notes.is_empty());
    assert_eq!((quick.notes, quick.in_sync), (full.notes, full.in_sync));
    assert!(
        project
            .load_cached_plan(&PlanOptions { goal: Goal::Destroy, ..Default::default() })
            .is_none()
    );
}

#[cfg(unix)]
#[test]
fn whatever_could_change_the_plan_unsettles_the_project() {
    for change in [
        "cp -p .stdai/standards/root.md t; echo 'Be terse.' > .stdai/standards/root.md; touch -r t .stdai/standards/root.md",
        "echo New > .stdai/standards/rules/b.md",
        "echo New > .stdai/standards/skills/s/more.txt",
        "chmod +x .stdai/standards/skills/s/run.sh",
        "mkdir .stdai/local",
        "mkdir .stdai/targets",
        "echo 'rules/**' > .stdaiignore",
        "touch notes.md",
        "echo x >> svc/AGENTS.md",
        "chmod +x CLAUDE.md",
        "rm .claude/rules/a.md",
        "touch .claude/rules/left-by-another-tool.md",
        "touch AGENTS.override.md",
        "mv svc moved; ln -s moved svc",
        "touch svc/.git",
        "echo '# BEGIN stdagent' > .gitignore",
        "rm .stdai/outputs.lock",
        "rm .stdai/state/state.db",
        "printf '\\0kmore' >> .stdai/state/stat-cache",
    ] {
        let (directory, project) = create_cached_project();
        assert!(project.load_cached_plan(&PlanOptions::default()).is_some(), "before {change}");
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", change]).current_dir(&directory).status().unwrap().success());
        assert!(project.load_cached_plan(&PlanOptions::default()).is_none(), "after {change}");
    }
}

#[cfg(unix)]
#[test]
fn a_source_that_is_saved_during_the_run_leaves_no_stamp() {
    let (_directory, project) = create_cached_project();
    project.put(ROOT, "Be short.\n");
    std::thread::sleep(std::time::Duration::from_millis(25));
    let round = project.with_access_recording();
    let plan = round.next_plan();
    project.put(ROOT, "Be quick.\n");
    round.carry_out(plan).unwrap();
    assert!(project.load_cached_plan(&PlanOptions::default()).is_none());
}

#[cfg(unix)]
#[test]
fn takeover_rejects_a_directory_and_a_symlink_out_of_the_project() {
    let (_directory, project) = empty();
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::os::unix::fs::symlink(outside.path(), project.root.join("CLAUDE.md")).unwrap();
    fs_err::create_dir(project.root.join("GEMINI.md")).unwrap();
    for file in ["CLAUDE.md", "GEMINI.md"] {
        let mut edits = first_sources();
        edits.take_over(path(file));
        let Err(Error::Invalid(errors)) = project.plan_edits(&edits) else {
            panic!("{file} was taken over");
        };
        assert_eq!(errors[0].code, "cannot-take-over");
    }
}
