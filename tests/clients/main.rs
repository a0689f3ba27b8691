//! Runs the real agents against a mock model, and checks what reaches it. See docs/delivery.md.
//!
//! It does nothing without `--conformance` or `--delivery`, so a plain `cargo test` only compiles it.

mod client;
mod conformance;
mod delivery;
mod handwritten;
mod jail;
mod model;
mod policy;
mod prediction;
mod review;
mod score;
mod server;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Check ruleform against the real clients
#[derive(Parser)]
struct Arguments {
    /// Check the load model and the generated files
    #[arg(long, conflicts_with = "delivery")]
    conformance: bool,
    /// With --conformance, check only hooks, permissions and user scope
    #[arg(long, requires = "conformance")]
    policy: bool,
    /// Print the delivery table for ruleform, rulesync and ruler
    #[arg(long)]
    delivery: bool,
    /// Install the latest versions, not the pinned ones
    #[arg(long)]
    latest: bool,
    /// Where to install, with a directory for each client
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/clients"))]
    installs: PathBuf,
    /// Only these, as clients.toml names them
    clients: Vec<String>,
    #[arg(long, hide = true)]
    jailed: Option<PathBuf>,
    #[arg(long, hide = true)]
    serve: Option<String>,
}

fn main() -> ExitCode {
    // Any other argument is meant for the standard test harness, in the other test executables.
    let own_flags = ["--conformance", "--delivery", "--jailed", "--serve"];
    if !std::env::args().any(|argument| own_flags.contains(&argument.as_str())) {
        return ExitCode::SUCCESS;
    }
    match run_tests(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_tests(arguments: Arguments) -> Fallible {
    if let Some(scratch) = arguments.jailed {
        return jail::run_inside_jail(&scratch);
    }
    if let Some(argument) = arguments.serve {
        return server::serve(argument);
    }
    let mut clients = client::load_clients();
    let is_known = |name: &&String| clients.iter().any(|client| client.name == **name);
    if let Some(name) = arguments.clients.iter().find(|name| !is_known(name)) {
        return Err(format!("tests/clients/clients.toml has no client `{name}`").into());
    }
    clients
        .retain(|client| arguments.clients.is_empty() || arguments.clients.contains(&client.name));

    let installs = std::path::absolute(&arguments.installs)?;
    for client in &clients {
        let version = client.package.install(&installs.join(&client.name), arguments.latest)?;
        eprintln!("{} {version}", client.package.package);
    }
    if arguments.conformance {
        conformance::check_clients(&clients, &installs, arguments.policy)
    } else {
        delivery::print_report(&clients, &installs, arguments.latest)
    }
}

/// Runs a program that must succeed, and returns its stdout.
fn run_checked(command: &mut Command) -> Fallible<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot start {program}: {error}"))?;
    if !output.status.success() {
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        return Err(format!("{program} failed: {errors}{out}").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn write_file(path: &Path, text: &str) -> Fallible {
    fs_err::create_dir_all(path.parent().unwrap())?;
    Ok(fs_err::write(path, text)?)
}

/// Returns every text file in `project`, keyed by its relative path.
fn read_text_files(project: &Path) -> Fallible<BTreeMap<String, String>> {
    let mut texts = BTreeMap::new();
    for entry in ignore::WalkBuilder::new(project).standard_filters(false).build() {
        let path = entry?.into_path();
        if let Ok(text) = std::fs::read_to_string(&path) {
            texts.insert(path.strip_prefix(project)?.display().to_string(), text);
        }
    }
    Ok(texts)
}
