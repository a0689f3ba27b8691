//! A real client: how it is installed, and one conversation with it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::Fallible;
use crate::jail::{Job, Outcome};
use crate::model::ToolCall;

#[derive(Clone, Deserialize)]
pub struct Client {
    #[serde(skip)]
    pub name: String,
    pub target: String,
    #[serde(flatten)]
    pub package: Package,
    pub ask: Vec<String>,
    /// How to run a command, where `/NAME ARGUMENTS` as the prompt does not.
    invoke: Option<Vec<String>>,
    approve_servers: Option<Vec<String>>,
    read: ToolCall,
    /// How the model fetches a skill, for a client in which one takes over a command's name.
    fetch_skill: Option<ToolCall>,
    abilities: Vec<Capability>,
    /// It cuts its starting text at a size that no project setting raises.
    #[serde(default)]
    pub has_fixed_limit: bool,
    /// Its name in other generators.
    pub peers: BTreeMap<String, String>,
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    #[serde(default)]
    pub home: BTreeMap<String, String>,
}

/// What the client can do with a project's files when it runs headless.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    Globs,
    Nested,
    Commands,
    /// It puts a command's arguments in place of a placeholder.
    Arguments,
    /// The same, for one argument by its number.
    Positions,
    Subagents,
    Servers,
    /// With `-p`, it answers a prompt on stdin.
    Judging,
}

#[derive(Clone, Deserialize)]
pub struct Package {
    pub package: String,
    pub version: String,
    /// Below `node_modules/`.
    pub program: String,
}

pub fn load_clients() -> Vec<Client> {
    let platform = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-x64" };
    let text = include_str!("clients.toml").replace("<platform>", platform);
    let clients: IndexMap<String, Client> = toml_edit::de::from_str(&text).unwrap();
    clients.into_iter().map(|(name, client)| Client { name, ..client }).collect()
}

impl Client {
    pub fn has_capability(&self, capability: Capability) -> bool {
        self.abilities.contains(&capability)
    }

    /// Starts at the root, and has the model read `path`.
    pub fn run_read(&self, installs: &Path, project: &Path, path: &str) -> Fallible<Outcome> {
        let input = self.read.input.replace("<path>", &format!("<project>/{path}"));
        let call = ToolCall { tool: self.read.tool.clone(), input };
        self.run_conversation(
            installs,
            project,
            vec![self.build_prompt_arguments("say hello")],
            Some(call),
        )
    }

    /// Approves the project's servers, and runs one of its commands.
    pub fn invoke_command(
        &self,
        installs: &Path,
        project: &Path,
        command: &str,
        arguments: &str,
    ) -> Fallible<Outcome> {
        let fill =
            |word: &String| word.replace("<command>", command).replace("<arguments>", arguments);
        let run = match &self.invoke {
            Some(words) => words.iter().map(fill).collect(),
            None if self.has_capability(Capability::Commands) => {
                self.build_prompt_arguments(&format!("/{command} {arguments}"))
            }
            None => self.build_prompt_arguments("say hello"),
        };
        let is_skill = project.join(".agents/skills").join(command).exists();
        let call = self.fetch_skill.as_ref().filter(|_| is_skill);
        let call = call.map(|call| ToolCall { tool: call.tool.clone(), input: fill(&call.input) });
        let runs = self.approve_servers.iter().cloned().chain([run]).collect();
        self.run_conversation(installs, project, runs, call)
    }

    /// Its install and its settings, with nothing to run yet.
    pub fn create_job(&self, installs: &Path) -> Job {
        Job {
            install: installs.join(&self.name),
            program: self.package.program.clone(),
            environment: self.environment.clone(),
            home: self.home.clone(),
            ..Job::default()
        }
    }

    pub fn build_prompt_arguments(&self, prompt: &str) -> Vec<String> {
        self.ask.iter().map(|word| word.replace("<prompt>", prompt)).collect()
    }

    pub fn run_conversation(
        &self,
        installs: &Path,
        project: &Path,
        runs: Vec<Vec<String>>,
        call: Option<ToolCall>,
    ) -> Fallible<Outcome> {
        let turns = 1 + usize::from(call.is_some());
        let job = Job { runs, call, ..self.create_job(installs) };
        let (outcome, _) = job.run(project)?;
        if outcome.turns.len() < turns {
            let reached = outcome.turns.len();
            return Err(format!("it took {reached} of {turns} turns:\n{}", outcome.output).into());
        }
        Ok(outcome)
    }
}

impl Package {
    /// Returns the installed version.
    pub fn install(&self, directory: &Path, latest: bool) -> Fallible<String> {
        let installed = || {
            let manifest = directory.join("node_modules").join(&self.package).join("package.json");
            let manifest: serde_json::Value =
                serde_json::from_slice(&fs_err::read(manifest).ok()?).ok()?;
            manifest["version"].as_str().map(str::to_owned)
        };
        if latest || installed().as_ref() != Some(&self.version) {
            let package_spec =
                format!("{}@{}", self.package, if latest { "latest" } else { &self.version });
            // Install scripts would run a client outside the jail, or download from elsewhere.
            let flags =
                ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", "--loglevel=error"];
            let mut npm = Command::new("npm");
            crate::run_checked(
                npm.args(["install", &package_spec, "--prefix"]).arg(directory).args(flags),
            )?;
        }
        installed().ok_or_else(|| format!("npm did not install {}", self.package).into())
    }
}
