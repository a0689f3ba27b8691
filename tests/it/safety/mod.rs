//! Safety tests that a journey cannot express: crashes at every step, concurrent runs and random
//! event sequences. The others are in `testdata/journeys/safety/`.

mod interruption;
mod model;
mod stored_formats;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rayon::prelude::*;

use crate::sandbox::{Run, Sandbox};

type Files = BTreeMap<PathBuf, Vec<u8>>;

const KILLED: Option<i32> = Some(137);
const CONFIG: &str =
    "version = \"1.0\"\nbackup_keep = 99\n[targets.claude-code]\n[targets.codex]\n";
const UNMANAGED_MCP_JSON: &str =
    "{\n  \"mcpServers\": {\n    \"mine\": { \"command\": \"mine\" }\n  }\n}\n";

fn format_scoped_rule(text: &str) -> String {
    format!("---\nglobs: src/**\n---\n{text}\n")
}

fn format_servers(command: &str) -> String {
    format!(r#"{{"servers": {{"docs": {{"command": "{command}"}}}}}}"#)
}

/// Creates an applied project that also has unmanaged files.
fn create_applied_project() -> Sandbox {
    let project = Sandbox::new();
    project.write(".stdai/config.toml", CONFIG);
    project.write(".stdai/standards/root.md", "Be brief.\n");
    project.write(".stdai/standards/rules/old.md", format_scoped_rule("Old."));
    project.write(".stdai/standards/mcp.json", format_servers("one"));
    project.write(".claude/rules/mine.md", "Mine.\n");
    project.write(".mcp.json", UNMANAGED_MCP_JSON);
    project.run_ok("ruleform apply --yes");
    project
}

/// A project whose next forced apply creates, updates, deletes, and replaces a hand edit.
fn create_pending_project() -> Sandbox {
    let project = create_applied_project();
    project.write("CLAUDE.md", "Edited by hand.\n");
    project.write(".stdai/standards/root.md", "Be briefer.\n");
    project.write(".stdai/standards/nested/a/b/root.md", "Nested.\n");
    project.write(".stdai/standards/mcp.json", format_servers("two"));
    fs::remove_file(project.path(".stdai/standards/rules/old.md")).unwrap();
    project
}

/// Reads every file except the sources and the state.
fn read_outputs(project: &Sandbox) -> Files {
    let mut files = project.read_files("");
    files.retain(|path, _| !path.starts_with(".stdai") || path.ends_with("outputs.lock"));
    files
}

/// Fails the pending apply at each step, and passes `check` the outputs before and after a complete
/// run.
fn fail_at_every_step(failure_mode: &str, check: impl Fn(&Sandbox, Run, &Files, &Files) + Sync) {
    let reference = create_pending_project();
    let old = read_outputs(&reference);
    reference.run_ok("ruleform apply --yes --force");
    let new = read_outputs(&reference);
    let is_failed_at = |step: &usize| {
        let project = create_pending_project();
        let run = project.run_failing("ruleform apply --yes --force", *step, failure_mode);
        let has_failed = run.status != Some(0);
        if has_failed {
            check(&project, run, &old, &new);
        }
        has_failed
    };
    let failure_count = (1..28).into_par_iter().filter(is_failed_at).count();
    assert!(
        (15..27).contains(&failure_count),
        "{failure_count} steps failed, so not every step was tried"
    );
}

#[test]
fn kill_at_any_step_leaves_complete_files_and_next_apply_converges() {
    fail_at_every_step("kill", |project, run, old, new| {
        assert_eq!(run.status, KILLED);
        let actual = read_outputs(project);
        for path in old.keys().chain(new.keys()) {
            assert!([old.get(path), new.get(path)].contains(&actual.get(path)), "{path:?} is torn");
        }
        let still_edited = actual[Path::new("CLAUDE.md")] == old[Path::new("CLAUDE.md")];
        let plan = project.run_ok("ruleform plan --json");
        assert_eq!(plan.matches("edited by hand").count(), usize::from(still_edited), "{plan}");
        project.run_ok(if still_edited {
            "ruleform apply --yes --force"
        } else {
            "ruleform apply --yes"
        });
        assert_eq!(&read_outputs(project), new);
        for _ in 0..2 {
            if &read_outputs(project) != old {
                project.run_ok("ruleform undo --yes");
            }
        }
        assert_eq!(&read_outputs(project), old);
    });
}

#[test]
fn old_sources_apply_after_a_kill() {
    fail_at_every_step("kill", |project, _, old, _| {
        project.write(".stdai/standards/root.md", "Be brief.\n");
        project.write(".stdai/standards/rules/old.md", format_scoped_rule("Old."));
        project.write(".stdai/standards/mcp.json", format_servers("one"));
        fs::remove_dir_all(project.path(".stdai/standards/nested")).unwrap();
        let plan = project.run_ok("ruleform apply --yes --force");
        assert!(
            plan.lines().all(|line| !line.contains("forced") || line.contains(" CLAUDE.md")),
            "{plan}"
        );
        let mut actual = read_outputs(project);
        actual.insert("CLAUDE.md".into(), b"Edited by hand.\n".to_vec());
        assert_eq!(&actual, old);
        assert!(!project.path("a").exists());
    });
}

#[test]
fn a_full_disk_at_any_step_rolls_the_run_back() {
    fail_at_every_step("full", |project, run, old, _| {
        assert_eq!(run.status, Some(2), "{}", run.stderr);
        assert_eq!(&read_outputs(project), old);
        assert!(!project.path("a").exists());
        // The failed run is not in the history, so this would undo the first apply.
        assert!(project.run("ruleform undo 2 --yes").stderr.contains("not in the history"));
    });
}

#[test]
fn unwritable_directory_is_reported_and_nothing_changes() {
    let project = create_pending_project();
    let old = read_outputs(&project);
    let run = project.run_failing("ruleform apply --yes --force", 14, "denied");
    assert!(
        run.stderr.contains("cannot ") && run.stderr.contains("nothing was changed"),
        "{run:?}"
    );
    assert_eq!(read_outputs(&project), old);
}

#[test]
fn a_first_apply_that_is_killed_leaves_no_temporary_file() {
    (1..12).into_par_iter().for_each(|step| {
        let project = Sandbox::new();
        project.write(".stdai/config.toml", CONFIG);
        project.write(".stdai/standards/root.md", "Be brief.\n");
        project.run_failing("ruleform apply --yes", step, "kill");
        project.run_ok("ruleform apply --yes");
        let files = project.read_files("");
        assert!(
            files.keys().all(|path| path.extension() != Some("tmp".as_ref())),
            "{:?}",
            files.keys()
        );
    });
}

#[cfg(unix)]
#[test]
fn concurrent_run_waits_for_the_lock_before_planning() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let project = create_applied_project();
    let first_run = fs::File::open(project.root()).unwrap();
    first_run.lock().unwrap();
    let mut command = project.build_command("ruleform");
    command.args(["apply", "--yes"]).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut second_run = command.spawn().unwrap();
    let mut stderr_lines = BufReader::new(second_run.stderr.take().unwrap()).lines();
    assert!(stderr_lines.next().unwrap().unwrap().to_lowercase().contains("waiting"));
    project.write(".stdai/standards/root.md", "Written meanwhile.\n");
    first_run.unlock().unwrap();
    assert!(second_run.wait().unwrap().success());
    project.run_ok("ruleform plan --check");
}

#[cfg(unix)]
#[test]
fn state_and_private_shared_file_have_owner_only_permissions() {
    use std::os::unix::fs::PermissionsExt;

    let project = create_pending_project();
    let mode = |path| fs::metadata(project.path(path)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(project.path(".mcp.json"), fs::Permissions::from_mode(0o600)).unwrap();
    project.run_ok("ruleform apply --yes --force");
    assert_eq!([mode(".stdai/state/state.db"), mode(".mcp.json")], [0o600; 2]);
    assert_eq!(mode("AGENTS.md"), mode(".stdai/config.toml"));

    let contains_edit = || {
        String::from_utf8_lossy(&fs::read(project.path(".stdai/state/state.db")).unwrap())
            .contains("Edited by hand")
    };
    assert!(contains_edit());
    project.run_ok("ruleform history --clear --yes");
    assert!(!contains_edit());
}

#[derive(Clone, Debug)]
enum Event {
    Write { rule: u8, is_scoped: bool },
    Delete { rule: u8 },
    ChangeServer,
    EditByHand { output: prop::sample::Index },
    LoseState,
    Run { command: &'static str, killed_at: usize },
}

fn generate_event() -> impl Strategy<Value = Event> {
    let commands =
        prop::sample::select(&["apply", "apply", "apply", "prune", "undo", "destroy"][..]);
    prop_oneof![
        6 => (0..3u8, any::<bool>()).prop_map(|(rule, is_scoped)| Event::Write { rule, is_scoped }),
        2 => (0..3u8).prop_map(|rule| Event::Delete { rule }),
        2 => Just(Event::ChangeServer),
        1 => any::<prop::sample::Index>().prop_map(|output| Event::EditByHand { output }),
        1 => Just(Event::LoseState),
        12 => (commands, 1..30usize).prop_map(|(command, killed_at)| Event::Run { command, killed_at }),
    ]
}

/// Applies `event`. No command may change `unmanaged_files`.
fn apply_event(project: &Sandbox, event_index: usize, event: &Event, unmanaged_files: &mut Files) {
    let source = |rule: &u8| project.path(format!(".stdai/standards/rules/r{rule}.md"));
    match event {
        Event::Write { rule, is_scoped: true } => {
            project.write(source(rule), format_scoped_rule(&format!("At {event_index}.")))
        }
        Event::Write { rule, .. } => project.write(source(rule), format!("At {event_index}.\n")),
        Event::Delete { rule } => drop(fs::remove_file(source(rule))),
        Event::ChangeServer => {
            project.write(".stdai/standards/mcp.json", format_servers(&format!("at-{event_index}")))
        }
        Event::LoseState => {
            // Directly after a kill, the state is the only record of the partial run.
            if project.run("ruleform apply --yes").status == Some(0) {
                fs::remove_file(project.path(".stdai/state/state.db")).unwrap();
            }
        }
        Event::EditByHand { output } => {
            let mut files = Vec::from_iter(read_outputs(project));
            files.retain(|(path, _)| path.extension() == Some("md".as_ref()));
            let (path, bytes) = output.get(&files);
            unmanaged_files.insert(path.clone(), [bytes, &b"By hand.\n"[..]].concat());
            project.write(path, &unmanaged_files[path]);
        }
        Event::Run { command, killed_at } => {
            let run = project.run_failing(&format!("ruleform {command} --yes"), *killed_at, "kill");
            assert!([Some(0), Some(1), KILLED].contains(&run.status), "{run:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(10, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_event_sequence_changes_unmanaged_content(events in prop::collection::vec(generate_event(), 16)) {
        let project = create_applied_project();
        let mut unmanaged_files = Files::from([(".claude/rules/mine.md".into(), b"Mine.\n".to_vec())]);
        for (event_index, event) in events.iter().enumerate() {
            apply_event(&project, event_index, event, &mut unmanaged_files);
            let actual = read_outputs(&project);
            prop_assert!(unmanaged_files.iter().all(|(path, bytes)| actual.get(path) == Some(bytes)), "{event:?}");
            let shared = String::from_utf8_lossy(&actual[Path::new(".mcp.json")]);
            prop_assert!(shared.contains(r#""mine": { "command": "mine" }"#), "{event:?}");
        }

        // With the hand edits removed, no output is blocked and no orphan remains.
        unmanaged_files.keys().for_each(|path| fs::remove_file(project.path(path)).unwrap());
        project.run_ok("ruleform apply --yes");
        let converged = project.read_files("");
        project.run_ok("ruleform apply --yes");
        prop_assert!(project.read_files("") == converged, "a second apply wrote something");

        // Neither the history nor the order of sources and targets shows in the result.
        let fresh = Sandbox::new();
        fresh.write(".stdai/config.toml", "version = \"1.0\"\n[targets.codex]\n[targets.claude-code]\n");
        fresh.write(".mcp.json", UNMANAGED_MCP_JSON);
        for (path, bytes) in project.read_files(".stdai/standards").iter().rev() {
            fresh.write(Path::new(".stdai/standards").join(path), bytes);
        }
        fresh.run_ok("ruleform apply --yes");
        prop_assert_eq!(read_outputs(&fresh), read_outputs(&project));

        project.run_ok("ruleform destroy --yes");
        prop_assert_eq!(read_outputs(&project), Files::from([(".mcp.json".into(), UNMANAGED_MCP_JSON.into())]));
    }
}
