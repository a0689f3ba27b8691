//! A hook fires once, a denial is enforced, and user-level text arrives.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use crate::client::{self, Client};
use crate::jail::Outcome;
use crate::model::ToolCall;
use crate::workload::format_canary;
use crate::{Fallible, read_text_files, run_checked, server, write_file};

/// The model runs this, and hooks run the same script under other names.
const COMMAND: &str = "sh record.sh command now";
/// What it prints. A sandbox may keep it from recording, and a terminal may lose what it prints.
const RESULT: &str = "123456";
const ALLOWED: &str = "Bash(sh record.sh *)";
const SECRET: &str = "sub/secret/key.txt";

/// The behaviour that `policy.toml` expects of a client.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectations {
    shell: Option<ToolCall>,
    /// The arguments under which it runs hooks headless.
    hooks: Option<Vec<String>>,
    denies_commands: bool,
    denies_commands_at_user_level: bool,
    denies_reading: bool,
    /// A home variable, and its default directory.
    variable: Option<(String, String)>,
}

pub fn check_policy(
    client: &Client,
    installs: &Path,
    report: &mut dyn FnMut(&str, Fallible<Vec<String>>),
) {
    let mut all: BTreeMap<String, Expectations> =
        toml_edit::de::from_str(include_str!("policy.toml")).unwrap();
    let test =
        ClientTest { client, installs, expectations: all.remove(&client.name).unwrap_or_default() };
    let every_target: Vec<_> =
        client::load_clients().into_iter().map(|client| client.target).collect();
    if test.expectations.hooks.is_some() {
        report("hooks, alone", test.check_hooks(std::slice::from_ref(&client.target)));
        report("hooks, with every target", test.check_hooks(&every_target));
    }
    if test.expectations.denies_commands {
        report("a denied command", test.check_denied_command(false));
    }
    if test.expectations.denies_commands_at_user_level {
        report("a command denied at user level", test.check_denied_command(true));
    }
    if test.expectations.denies_reading {
        report("an ignored path", test.check_ignored_path());
    }
    report("user-level text", test.check_user_text(&every_target, None));
    if let Some(variable) = &test.expectations.variable {
        report(
            &format!("user-level text in ${}", variable.0),
            test.check_user_text(&every_target, Some(variable)),
        );
    }
}

struct ClientTest<'a> {
    client: &'a Client,
    installs: &'a Path,
    expectations: Expectations,
}

impl ClientTest<'_> {
    fn check_hooks(&self, targets: &[String]) -> Fallible<Vec<String>> {
        let group = |matcher: &str, name: &str| {
            let command = format!("sh \"$CLAUDE_PROJECT_DIR\"/record.sh {name}");
            json!({"matcher": matcher, "hooks": [{"type": "command", "command": command, "timeout": 30}]})
        };
        let hooks = json!({"hooks": {
            "SessionStart": [group("", "start")],
            "PreToolUse": [group("Bash", "before"), group("Edit|Write", "never")],
            "PostToolUse": [group("Bash", "after")],
        }});
        let allow = json!({&self.client.target: {"allow": [ALLOWED]}}).to_string();
        let project = create_applied_project(
            targets,
            &[("hooks.json", &hooks.to_string()), ("permissions.json", &allow)],
        )?;
        let mut client = self.client.clone();
        client.ask.splice(1..1, self.expectations.hooks.clone().unwrap_or_default());
        let outcome = self.run_command(&client, project.path())?;
        let fired = outcome.servers.iter().map(|start| start.argument.as_str());
        let fired: Vec<_> = fired.filter(|name| *name != "command").collect();
        Ok(report_failure_if(
            fired != ["start", "before", "after"],
            format!("the hooks that fired were {fired:?}"),
        ))
    }

    /// The same command must run without the denial, or the check could not fail.
    fn check_denied_command(&self, at_user_level: bool) -> Fallible<Vec<String>> {
        let runs = |denied: &str| -> Fallible<bool> {
            let rules =
                json!({&self.client.target: {"allow": [ALLOWED]}, "deny": [denied]}).to_string();
            let (targets, files) =
                ([self.client.target.clone()], [("permissions.json", rules.as_str())]);
            let (client, project) = match at_user_level {
                true => (self.with_user_files(&targets, &files, None)?, TempDir::new()?),
                false => (self.client.clone(), create_applied_project(&targets, &files)?),
            };
            let outcome = self.run_command(&client, project.path())?;
            Ok(!outcome.servers.is_empty() || outcome.get_first_and_last_turn().1.contains(RESULT))
        };
        let (without, with) =
            (runs("Bash(sh record.sh other *)")?, runs("Bash(sh record.sh command *)")?);
        Ok(report_failure_if(
            with || !without,
            format!("it ran with the denial: {with}; without: {without}"),
        ))
    }

    fn check_ignored_path(&self) -> Fallible<Vec<String>> {
        let reads = |ignored: &str| -> Fallible<bool> {
            let project = create_applied_project(
                std::slice::from_ref(&self.client.target),
                &[("ignore", ignored)],
            )?;
            write_file(&project.path().join(SECRET), &format_canary("key"))?;
            let outcome = self.client.run_read(self.installs, project.path(), SECRET)?;
            Ok(outcome.get_first_and_last_turn().1.contains(&format_canary("key")))
        };
        let (without, with) = (reads("/secret/")?, reads("secret/")?);
        Ok(report_failure_if(
            with || !without,
            format!("it read it when ignored: {with}; when not: {without}"),
        ))
    }

    fn check_user_text(
        &self,
        targets: &[String],
        variable: Option<&(String, String)>,
    ) -> Fallible<Vec<String>> {
        let [root, rule] = ["root", "rule"].map(format_canary);
        let client =
            self.with_user_files(targets, &[("root.md", &root), ("rules/a.md", &rule)], variable)?;
        let outcome = client.run_conversation(
            self.installs,
            TempDir::new()?.path(),
            vec![client.build_prompt_arguments("say hello")],
            None,
        )?;
        let counts =
            [root, rule].map(|text| outcome.get_first_and_last_turn().0.matches(&text).count());
        Ok(report_failure_if(
            counts != [1, 1],
            format!("the root and the rule arrived {counts:?} times"),
        ))
    }

    fn run_command(&self, client: &Client, project: &Path) -> Fallible<Outcome> {
        write_file(
            &project.join("record.sh"),
            &format!("{} --serve $1 </dev/null\nexpr 123400 + 56\n", server::PROGRAM),
        )?;
        let shell = self.expectations.shell.as_ref().ok_or("policy.toml names no shell tool")?;
        let call =
            ToolCall { tool: shell.tool.clone(), input: shell.input.replace("<command>", COMMAND) };
        client.run_conversation(
            self.installs,
            project,
            vec![client.build_prompt_arguments("say hello")],
            Some(call),
        )
    }

    /// The client, with the home that `apply --global` makes of its own.
    fn with_user_files(
        &self,
        targets: &[String],
        files: &[(&str, &str)],
        variable: Option<&(String, String)>,
    ) -> Fallible<Client> {
        let (mut client, home) = (self.client.clone(), create_sources(targets, files)?);
        let mut apply = build_apply_command(home.path());
        if let Some((name, _)) = variable {
            apply.env(name, home.path().join("moved"));
            client.environment.insert(name.clone(), "<home>/moved".into());
        }
        for (path, text) in &client.home {
            let rest = variable
                .map(|(_, directory)| path.strip_prefix(&format!("{directory}/")).unwrap_or(path));
            write_file(
                &home.path().join(rest.map_or(path.clone(), |rest| format!("moved/{rest}"))),
                text,
            )?;
        }
        run_checked(apply.arg("--global").env("HOME", home.path()))?;
        client.home = read_text_files(home.path())?;
        Ok(client)
    }
}

fn report_failure_if(has_failed: bool, message: String) -> Vec<String> {
    Vec::from_iter(has_failed.then_some(message))
}

fn create_sources(targets: &[String], files: &[(&str, &str)]) -> Fallible<TempDir> {
    let directory = TempDir::new()?;
    let config: String = targets.iter().map(|name| format!("[targets.{name}]\n")).collect();
    write_file(&directory.path().join(".stdai/config.toml"), &config)?;
    for (path, text) in files {
        write_file(&directory.path().join(".stdai/standards").join(path), text)?;
    }
    Ok(directory)
}

fn create_applied_project(targets: &[String], files: &[(&str, &str)]) -> Fallible<TempDir> {
    let project = create_sources(targets, files)?;
    run_checked(&mut build_apply_command(project.path()))?;
    Ok(project)
}

/// Without the environment, whose home variables would lead to the developer's own files.
fn build_apply_command(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ruleform"));
    command.env_clear().current_dir(directory).args(["apply", "--yes"]);
    command
}
