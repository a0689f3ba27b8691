//! Times ruleform beside rulesync and agentsync, and prints the tables in docs/speed.md.

mod project;
mod sources;
mod tool;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Parser;
use project::{Project, Size};
use tool::{Tool, run_command};

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

const RULESYNC: &str = "rulesync@17.0.0";
const AGENTSYNC: &str = "agentsync@1.50.1";

/// Time whole processes side by side
#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, default_values = ["small", "medium", "large", "tenfold"])]
    sizes: Vec<Size>,
    /// Skip the other tools
    #[arg(long)]
    alone: bool,
    /// Where to install the other tools
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/peers"))]
    installs: PathBuf,
    /// Passed by `cargo bench`, and not by `cargo test`.
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(long, hide = true)]
    isolated: bool,
}

fn main() -> Fallible<ExitCode> {
    let arguments = Arguments::parse();
    if arguments.isolated {
        println!("| Size | Case | ruleform | rulesync | Other |\n|---|---|---|---|---|");
        for &size in &arguments.sizes {
            let has_peers = !arguments.alone && size != Size::Tenfold;
            compare_tools(size, has_peers.then_some(&arguments.installs))?;
        }
    } else if arguments.bench {
        if !arguments.alone {
            install_peers(&arguments.installs)?;
        }
        return run_isolated();
    }
    Ok(ExitCode::SUCCESS)
}

fn install_peers(directory: &Path) -> Fallible {
    let mut npm = Command::new("npm");
    npm.args(["install", "--ignore-scripts", RULESYNC, "--prefix"]);
    run_command(npm.arg(directory.join("rulesync")))?;
    let mut cargo = Command::new("cargo");
    run_command(
        cargo.args(["install", "--locked", AGENTSYNC, "--root"]).arg(directory.join("agentsync")),
    )
}

/// Starts this program again with no network and a temporary home, which every tool inherits.
fn run_isolated() -> Fallible<ExitCode> {
    let home = tempfile::TempDir::new()?;
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net"]).arg(env::current_exe()?).arg("--isolated");
    unshare.args(env::args_os().skip(1)).env_clear().env("HOME", home.path());
    unshare.env("TMPDIR", env::temp_dir());
    let status = unshare.env("PATH", env::var_os("PATH").unwrap_or_default()).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn compare_tools(size: Size, installs: Option<&PathBuf>) -> Fallible {
    let project = Project::new(size);
    let create_peer = |program: &str, format| {
        let tool = |directory: &PathBuf| {
            Tool::new(std::path::absolute(directory.join(program))?, &project, format)
        };
        installs.map(tool).transpose()
    };
    let ruleform = Tool::new(
        env!("CARGO_BIN_EXE_ruleform").into(),
        &project,
        sources::generate_ruleform_sources,
    )?;
    let rulesync =
        create_peer("rulesync/node_modules/.bin/rulesync", sources::generate_rulesync_sources)?;
    let agentsync = create_peer("agentsync/bin/agentsync", sources::generate_agentsync_sources)?;
    let print_row = |case: &str,
                     time: Duration,
                     peer_time: Option<Duration>,
                     other: Option<(&str, Duration)>| {
        let format_with_ratio = |peer_time: Duration| {
            format!("{} ({:.1}x)", format_duration(peer_time), peer_time.div_duration_f64(time))
        };
        let other = other.map(|(name, time)| format!("{name}: {}", format_with_ratio(time)));
        let cells = [
            format_duration(time),
            peer_time.map(format_with_ratio).unwrap_or_default(),
            other.unwrap_or_default(),
        ];
        println!("| {size:?} | {case} | {} |", cells.join(" | "));
    };
    let time_rulesync =
        |time: &dyn Fn(&Tool) -> Fallible<Duration>| rulesync.as_ref().map(time).transpose();

    let first = ruleform.time_first_run("apply --yes")?;
    let copy = Some(("`cp -r` and flush", ruleform.time_copy_of_outputs()?));
    print_row(
        "First `apply`",
        first,
        time_rulesync(&|tool| tool.time_first_run("generate"))?,
        copy,
    );

    let status = agentsync
        .map(|tool| tool.time_first_run("apply").and_then(|_| tool.time_idle_run("status")));
    let status = status.transpose()?.map(|time| ("`agentsync status`", time));
    let generate = time_rulesync(&|tool| tool.time_idle_run("generate"))?;
    print_row("`apply`, nothing to do", ruleform.time_idle_run("apply --yes")?, generate, status);
    let check = time_rulesync(&|tool| tool.time_idle_run("generate --check"))?;
    print_row(
        "`plan --check`, nothing to do",
        ruleform.time_idle_run("plan --check")?,
        check,
        status,
    );

    let edited = ruleform.time_after_edit("apply --yes", ".stdai/standards/rules/rule-0.md")?;
    let regenerated =
        time_rulesync(&|tool| tool.time_after_edit("generate", ".rulesync/rules/rule-0.md"))?;
    print_row("`apply` after one edit", edited, regenerated, None);

    fs_err::remove_file(ruleform.resolve_path(".stdai/state/state.db"))?;
    print_row("`plan --check`, fresh clone", ruleform.time_idle_run("plan --check")?, check, None);

    ruleform.remove_outputs()?;
    let peak = |tool: &Tool, arguments| {
        tool.measure_peak_mebibytes(arguments).map(|peak| format!("{peak:.0} MiB"))
    };
    let peer_peak = rulesync.map(|tool| peak(&tool, "generate")).transpose()?.unwrap_or_default();
    println!(
        "| {size:?} | Peak memory, first `apply` | {} | {peer_peak} | |",
        peak(&ruleform, "apply --yes")?
    );
    Ok(())
}

fn format_duration(time: Duration) -> String {
    match time.as_secs_f64() * 1000.0 {
        milliseconds @ ..100.0 => format!("{milliseconds:.1} ms"),
        milliseconds => format!("{milliseconds:.0} ms"),
    }
}
