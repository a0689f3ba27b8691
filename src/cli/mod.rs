//! Flags, prompts, the environment and printing. It contains no domain logic.
//!
//! A command is a `clap::Args` struct in a file of its own, with a method
//! `run(self, &Context) -> Result<Outcome>`, and a line in the table below.

mod adopt;
mod apply;

mod context;
mod findings;
mod format;
#[cfg(test)]
mod generated;
mod help;
mod history;
mod import;
mod init;
mod inspect;
mod loading;
mod manual;
mod mutation;
mod plan;
mod plan_mutation;
mod progress;
mod prompt;
mod propose;
mod prune;
mod pull;
mod review;
mod status;
mod targets;
mod version;
mod watch;
mod which;

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::{Args, FromArgMatches, Parser, Subcommand};

use self::context::{Context, GlobalFlags};
use crate::base::error::{Error, Result};

/// Declares the commands, each with its group in `--help`.
macro_rules! commands {
    ($($group:ident: $name:ident($arguments:ty),)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($name($arguments),)*
        }

        impl Command {
            const GROUPS: &[&str] = &[$(stringify!($group),)*];

            /// Returns the definition of the command whose name is `argument`.
            fn find_definition(argument: &str) -> Option<clap::Command> {
                $(if argument == stringify!($name).to_lowercase() {
                    // clap requires a `'static` name.
                    let name = clap::Command::new(&*argument.to_owned().leak());
                    return Some(<$arguments as clap::Args>::augment_args(name));
                })*
                None
            }

            fn run(self, context: &Context) -> Result<Outcome> {
                match self {
                    $(Self::$name(command) => command.run(context),)*
                }
            }
        }
    };
}

commands! {
    // Sync
    Sync: Plan(plan::Plan),
    Sync: Apply(apply::Apply),
    Sync: Prune(prune::Prune),
    Sync: Status(status::Status),
    Sync: Destroy(prune::Destroy),
    Sync: Undo(history::Undo),
    Sync: History(history::History),
    // Sources
    Sources: Init(init::Init),
    Sources: Import(import::Import),
    Sources: Adopt(adopt::Adopt),
    Sources: Pull(pull::Pull),
    Sources: Prompt(prompt::Prompt),
    Sources: Guidelines(prompt::Guidelines),
    // Inspect
    Inspect: Scan(inspect::Scan),
    Inspect: Resolve(inspect::Resolve),
    Inspect: Reach(inspect::Reach),
    Inspect: Snapshot(inspect::Snapshot),
    Inspect: Diff(inspect::Diff),
    Inspect: Impact(inspect::Impact),
    Inspect: Coverage(inspect::Coverage),
    Inspect: Conflicts(inspect::Conflicts),
    Inspect: Lint(inspect::Lint),
    Inspect: Budget(inspect::Budget),
    Inspect: Which(which::Which),
    Inspect: Targets(targets::Targets),
    // Improve
    Improve: Propose(propose::Propose),
    Improve: Review(review::Review),
    // Other
    Other: Sync(apply::Sync),
    Other: Completions(manual::Completions),
    Other: Man(manual::Manual),
    Other: Version(version::Version),
}

/// Plan and apply the config files of AI coding agents from one source tree
#[derive(Parser)]
#[command(name = "ruleform", bin_name = "ruleform", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    flags: GlobalFlags,
    #[command(subcommand)]
    command: Command,
}

/// The result of a command that completed without an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Success,
    /// A check found changes, a finding reached `--fail-on`, or a change is blocked.
    CheckFailed,
}

impl Outcome {
    fn from_success(condition: bool) -> Self {
        if condition { Self::Success } else { Self::CheckFailed }
    }
}

/// Parses with only the commands that the arguments name, because building every definition would
/// take a fifth of an idle run. Returns `None` for `--help` and for usage errors, which need the
/// full definition.
fn parse_named_command() -> Option<clap::ArgMatches> {
    let commands =
        std::env::args_os().filter_map(|argument| Command::find_definition(argument.to_str()?));
    let commands: BTreeMap<_, _> =
        commands.map(|command| (command.get_name().to_owned(), command)).collect();
    let root = GlobalFlags::augment_args(clap::Command::new("ruleform")).subcommand_required(true);
    root.subcommands(commands.into_values()).try_get_matches().ok()
}

/// Runs the command line, and returns the exit status.
pub fn main() -> ExitCode {
    let matches = parse_named_command().unwrap_or_else(|| help::build_command().get_matches());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let context = Context::new(cli.flags, format::is_json_requested(&matches));
    crate::system::git::capture_start_directory();
    progress::start_thread();
    let result = context.enter_directory().and_then(|()| cli.command.run(&context));
    progress::pause();
    let status = match &result {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::CheckFailed) | Err(Error::Refused(_)) => 1,
        Err(Error::Invalid(_) | Error::Io(_)) => 2,
        Err(Error::Incomplete(_)) => 3,
    };
    if let Err(error) = result {
        context.print_error(error);
    }
    ExitCode::from(status)
}
