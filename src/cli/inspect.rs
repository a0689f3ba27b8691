//! The inspect commands, which share their flags.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use super::findings::FindingFlags;
use super::{Context, Outcome};
use crate::analysis::inspect;
use crate::analysis::inspect::{Inspected, Inspection, Options, Profile, Selection};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::report::inspect::PageContent;
use crate::system::walk::Limits;

#[derive(Args)]
struct InspectFlags {
    /// Inspect these agents, instead of the enabled ones or those whose files are present
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    target: Vec<String>,
    /// Inspect under a fixed set of assumptions
    #[arg(long, value_enum, conflicts_with = "target")]
    profile: Option<Profile>,
    #[command(flatten)]
    findings: FindingFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits (exceeding one exits with status 3)")]
struct LimitFlags {
    /// Files and directories walked
    #[arg(long, value_name = "N", default_value_t = Limits::default().paths)]
    max_paths: usize,
    /// Directory depth, at most 128
    #[arg(long, value_name = "N", default_value_t = Limits::default().depth)]
    max_depth: usize,
    /// Bytes in one instruction file
    #[arg(long, value_name = "N", default_value_t = Limits::default().file_bytes)]
    max_file_bytes: usize,
    /// Bytes in all instruction files
    #[arg(long, value_name = "N", default_value_t = Limits::default().text_bytes)]
    max_text_bytes: usize,
    /// Findings, shown or not
    #[arg(long, value_name = "N", default_value_t = Limits::default().findings)]
    max_total_findings: usize,
    /// Steps of analysis, such as one glob tried on one path
    #[arg(long, value_name = "N", default_value_t = Limits::default().work)]
    max_work: usize,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct BaselineFlags {
    /// Compare with a file from `ruleform snapshot`
    #[arg(long, value_name = "FILE")]
    baseline: Option<Utf8PathBuf>,
    /// Compare with a git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
}

/// List the instruction files, prompts and agents, with findings
#[derive(Args)]
#[command(after_help = "Examples:\n  ruleform scan\n  ruleform scan --profile inventory --json")]
pub struct Scan {
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show what each agent loads for a path, when and why
#[derive(Args)]
#[command(after_help = "Example:\n  ruleform resolve src/api/users.ts --target claude-code")]
pub struct Resolve {
    /// A file or directory, which need not exist
    path: Utf8PathBuf,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show which paths an instruction file or source applies to
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ruleform reach .cursor/rules/api.mdc\n  ruleform reach rules/api.md"
)]
pub struct Reach {
    /// An instruction file or source document
    file: Utf8PathBuf,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Create a baseline for `diff` and `impact`
#[derive(Args)]
#[command(after_help = "Example:\n  ruleform snapshot --output ../baseline.json")]
pub struct Snapshot {
    /// Write it to this file, which must not exist, and not to stdout
    #[arg(long, value_name = "NEW-FILE")]
    output: Option<Utf8PathBuf>,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show which instruction files and which paths' stacks changed
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ruleform diff --base main\n  ruleform diff --baseline ../baseline.json"
)]
pub struct Diff {
    #[command(flatten)]
    baseline_flags: BaselineFlags,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show which paths gained, lost or kept one instruction file
#[derive(Args)]
#[command(
    after_help = "Example:\n  ruleform impact .github/instructions/api.instructions.md --base main"
)]
pub struct Impact {
    /// An instruction file or source document, now or in the baseline
    file: Utf8PathBuf,
    #[command(flatten)]
    baseline_flags: BaselineFlags,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show which important paths have no scoped guidance
#[derive(Args)]
#[command(after_help = "Example:\n  ruleform coverage --important 'src/**' --fail-on info")]
pub struct Coverage {
    /// Count these paths, not code, tests, CI and manifests; a leading `!` excludes
    #[arg(long, value_name = "GLOB")]
    important: Vec<String>,
    #[command(flatten)]
    flags: InspectFlags,
}

/// Find instructions that contradict each other on a shared path
#[derive(Args)]
#[command(after_help = "Example:\n  ruleform conflicts --fail-on warning")]
pub struct Conflicts {
    #[command(flatten)]
    flags: InspectFlags,
}

/// Report every finding, for sources and native files
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ruleform lint --fail-on warning\n  ruleform lint --sarif > lint.sarif"
)]
pub struct Lint {
    #[command(flatten)]
    flags: InspectFlags,
}

/// Show bytes and estimated tokens, per source or per agent
#[derive(Args)]
#[command(after_help = "Examples:\n  ruleform budget\n  ruleform budget --rendered")]
pub struct Budget {
    /// Measure each agent's outputs against its limits
    #[arg(long)]
    rendered: bool,
    #[command(flatten)]
    flags: InspectFlags,
}

impl Scan {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.flags.print(context, "scan", &self.flags.open_inspection(context)?.scan()?)
    }
}

impl Resolve {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let path = context.get_working_directory()?.join(&self.path);
        let resolution =
            Inspection::resolve(&find_inspection_root(context)?, &path, self.flags.to_options())?;
        self.flags.print(context, "resolve", &resolution)
    }
}

impl Reach {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let file = context.get_working_directory()?.join(&self.file);
        self.flags.print(context, "reach", &self.flags.open_inspection(context)?.reach(&file)?)
    }
}

impl Snapshot {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let snapshot = self.flags.open_inspection(context)?.snapshot()?;
        let flags = &self.flags.findings;
        if let Some(path) = &self.output {
            write_new_file(path, &snapshot.answer.to_json())?;
        } else if flags.is_text_or_json() {
            context.print_raw(snapshot.answer.to_json())?;
            return Ok(flags.print_diagnostics(context, &snapshot.findings));
        }
        self.flags.print(context, "snapshot", &snapshot.map(|snapshot| snapshot.contents()))
    }
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let (baseline, current) = self.baseline_flags.open_inspection(context, &self.flags)?;
        self.flags.print(context, "diff", &current.diff(&baseline)?)
    }
}

impl Impact {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let (baseline, current) = self.baseline_flags.open_inspection(context, &self.flags)?;
        let file = context.get_working_directory()?.join(&self.file);
        self.flags.print(context, "impact", &current.impact(&file, &baseline)?)
    }
}

impl Coverage {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.flags.print(
            context,
            "coverage",
            &self.flags.open_inspection(context)?.coverage(&self.important)?,
        )
    }
}

impl Conflicts {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.flags.print(context, "conflicts", &self.flags.open_inspection(context)?.conflicts()?)
    }
}

impl Lint {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.flags.print(context, "lint", &self.flags.open_inspection(context)?.lint()?)
    }
}

impl Budget {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.flags.print(
            context,
            "budget",
            &self.flags.open_inspection(context)?.budget(self.rendered)?,
        )
    }
}

impl InspectFlags {
    fn to_options(&self) -> Options {
        let selection = match self.profile {
            Some(profile) => Selection::Profile(profile),
            None if self.target.is_empty() => Selection::Default,
            None => Selection::Targets(self.target.clone()),
        };
        let limits = Limits {
            paths: self.limits.max_paths,
            depth: self.limits.max_depth,
            file_bytes: self.limits.max_file_bytes,
            text_bytes: self.limits.max_text_bytes,
            findings: self.limits.max_total_findings,
            work: self.limits.max_work,
        };
        Options { selection, limits, ..Options::default() }
    }

    fn open_inspection(&self, context: &Context) -> Result<Inspection> {
        Inspection::open(&find_inspection_root(context)?, self.to_options())
    }

    fn print<A: PageContent>(
        &self,
        context: &Context,
        command: &str,
        result: &Inspected<A>,
    ) -> Result<Outcome> {
        self.findings.print(context, result.report(command))
    }
}

impl BaselineFlags {
    fn open_inspection(
        &self,
        context: &Context,
        flags: &InspectFlags,
    ) -> Result<(inspect::Snapshot, Inspection)> {
        if let Some(path) = &self.baseline {
            return Ok((inspect::Snapshot::read(path)?, flags.open_inspection(context)?));
        }
        let revision = self.base.as_deref().unwrap_or_default();
        let base =
            Inspection::at_revision(&find_inspection_root(context)?, revision, flags.to_options())?;
        Ok((base.snapshot()?.answer, base.into_working_tree()?))
    }
}

/// Returns the root as `-C` gave it, so that a symlinked root is still detected.
fn find_inspection_root(context: &Context) -> Result<Utf8PathBuf> {
    let (root, requested) = (context.find_root()?, context.requested_directory());
    let is_root = |requested: &&Utf8Path| {
        requested.canonicalize_utf8().is_ok_and(|canonical| canonical == root)
    };
    Ok(requested.filter(is_root).map_or(root.clone(), Utf8Path::to_owned))
}

fn write_new_file(path: &Utf8Path, text: &str) -> Result<()> {
    let mut file = fs_err::File::create_new(path).map_err(|error| {
        Diagnostic::error(DiagnosticCode::OutputRefused, error.to_string())
            .help("pass `--output` a file that does not exist yet")
    })?;
    // A partial file would make the next attempt fail.
    Ok(file.write_all(text.as_bytes()).inspect_err(|_| drop(fs_err::remove_file(path)))?)
}
