//! `ruleform propose`.

use std::io;

use camino::Utf8PathBuf;

use super::context::NonInteractive;
use super::format::{Format, FormatFlags};
use super::mutation::{
    DRY_RUN_MESSAGE, Mutation, MutationOptions, MutationStatus, lock_and_recover, resolve_dry_run,
    run_mutation,
};
use super::{Context, Outcome, loading, progress};
use crate::analysis::propose;
use crate::analysis::propose::{
    Confirmation, EvidenceRequest, Findings, GroupAnswer, ProposalInputs, Proposer,
    SuppliedCandidates,
};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::{Error, Result};
use crate::project::plan::{Edits, Plan};
use crate::project::{Project, ProjectLock};
use crate::report::plan::PlanJson;
use crate::report::propose::{EvidenceJson, ProposalsJson};
use crate::report::{Text, plan as plan_view, propose as view};
use crate::system::walk::Disk;

/// Turn repeated review comments into rules, checks and lints
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ruleform propose --github\n  ruleform propose --comments comments.json --ci-log pr-12.log --json"
)]
pub struct Propose {
    /// Pull request comments, as `gh api --paginate` prints them; repeat it for more files
    #[arg(long, value_name = "FILE")]
    comments: Vec<Utf8PathBuf>,
    /// Get the pull request comments by running `gh`
    #[arg(long)]
    github: bool,
    /// The log of a failed CI run; repeat it for more
    #[arg(long = "ci-log", value_name = "FILE")]
    ci_logs: Vec<Utf8PathBuf>,
    /// Assume that checks run on pull requests, even if the evidence does not show it
    #[arg(long)]
    code_review: bool,
    /// Take the candidates from your agent's file
    #[arg(long, value_name = "FILE")]
    candidates: Option<Utf8PathBuf>,
    /// Print the evidence as JSON, for your agent to read
    #[arg(long, conflicts_with_all = ["candidates", "add", "yes"])]
    evidence: bool,
    /// Add the skill with which your agent finds and confirms the candidates
    #[arg(long, conflicts_with_all = ["comments", "github", "ci_logs", "candidates", "evidence", "add"])]
    install_skill: bool,
    /// Route a rule of your own as well
    #[arg(long, value_name = "RULE")]
    add: Vec<String>,
    /// With --yes, exclude the items with these numbers
    #[arg(long, value_name = "N,...", value_delimiter = ',', requires = "yes")]
    leave_out: Vec<usize>,
    /// Accept every numbered item without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    format: FormatFlags,
}

impl Propose {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let needs_project = self.yes || self.install_skill;
        let project = if needs_project {
            Some(loading::open_project(context)?)
        } else {
            loading::open_project(context).ok()
        };
        let is_dry_run =
            project.as_ref().is_some_and(|project| resolve_dry_run(context, project, false));
        let options = MutationOptions::new(is_dry_run, self.yes);
        // The lock is released again, so that it is not held while the user answers questions.
        if let Some(project) = project.as_ref().filter(|_| needs_project) {
            lock_and_recover(context, project, options.with_rollback_of(&["propose"]))?;
        }
        let loaded =
            project.as_ref().map(|project| loading::load_project(context, project)).transpose()?;
        if let Some(project) = project.as_ref().filter(|_| self.install_skill) {
            return self.apply_edits(
                context,
                project,
                options,
                &propose::build_skill_edits()?,
                &Findings::default(),
            );
        }
        let disk = Disk::open(&context.find_root()?)?;
        progress::set_activity("Reading the evidence");
        let inputs = ProposalInputs::gather(&disk, loaded.as_ref(), &self.to_request())?;
        if self.evidence {
            context.print_json(&EvidenceJson { evidence: &inputs.evidence })?;
            return Ok(Outcome::Success);
        }
        let supplied = self
            .candidates
            .as_ref()
            .map(|file| SuppliedCandidates::read(&disk, file))
            .transpose()?;
        let proposer = Proposer::new(&inputs);
        let mut confirmation = Confirmation::new(proposer.compute_findings(supplied.as_ref())?);
        self.add.iter().for_each(|rule| confirmation.add_routed(proposer.route_rule(rule)));
        let findings = confirmation.findings.clone();
        let is_interactive = context.is_interactive()
            && self.format.get() == Format::Text
            && confirmation.current_group().is_some();
        let Some((project, loaded)) =
            project.zip(loaded).filter(|_| (self.yes || is_interactive) && !is_dry_run)
        else {
            return self.print_proposals(context, &findings, is_dry_run);
        };
        if self.yes {
            confirmation.accept_all_except(&self.leave_out).map_err(report_unknown_item)?;
            self.print_text(context, |text| view::write(text, &findings))?;
        } else {
            prompt_for_groups(context, &proposer, &mut confirmation)?;
        }
        let edits = propose::build_source_edits(
            &disk,
            &loaded.sources,
            &inputs,
            &confirmation.list_accepted(),
        )?;
        self.apply_edits(context, &project, options, &edits, &findings)
    }

    fn to_request(&self) -> EvidenceRequest {
        let (comments, ci_logs) = (self.comments.clone(), self.ci_logs.clone());
        EvidenceRequest { comments, github: self.github, ci_logs, code_review: self.code_review }
    }

    fn print_proposals(
        &self,
        context: &Context,
        findings: &Findings,
        is_dry_run: bool,
    ) -> Result<Outcome> {
        let next_step = match context.find_project_root() {
            _ if findings.proposals.is_empty() && (self.github || !self.comments.is_empty()) => "",
            _ if findings.proposals.is_empty() => {
                "No review comments were read; add --github or --comments FILE."
            }
            _ if is_dry_run => DRY_RUN_MESSAGE,
            Ok(_) => "Nothing was changed. Confirm on a terminal, or accept all with --yes.",
            Err(_) => {
                "Nothing was changed. To apply these, start a project with `ruleform import` or `ruleform init`."
            }
        };
        match self.format.get() {
            Format::Json => context.print_json(&ProposalsJson::new(findings, Vec::new())),
            Format::Text => context.print(|text| {
                view::write(text, findings);
                if !next_step.is_empty() {
                    text.end_section();
                    text.write_line(next_step);
                }
            }),
        }?;
        Ok(Outcome::Success)
    }

    fn apply_edits(
        &self,
        context: &Context,
        project: &Project,
        options: MutationOptions,
        edits: &Edits,
        findings: &Findings,
    ) -> Result<Outcome> {
        run_mutation(context, project, options, || {
            let plan = (!edits.is_empty()).then(|| project.plan_edits(edits)).transpose()?;
            Ok(Box::new(ProposeMutation {
                command: self,
                project,
                plans: Vec::from_iter(plan),
                findings,
            }))
        })
    }

    fn print_text(&self, context: &Context, write: impl FnOnce(&mut Text)) -> Result<()> {
        if self.format.get() == Format::Text && !context.is_quiet() {
            context.print(write)
        } else {
            Ok(())
        }
    }
}

/// Writes the accepted proposals or the skill to the sources, then updates the outputs.
struct ProposeMutation<'a> {
    command: &'a Propose,
    project: &'a Project,
    /// The plan for the sources if there are edits, then the plan for the outputs once applied.
    plans: Vec<Plan>,
    findings: &'a Findings,
}

impl Mutation for ProposeMutation<'_> {
    fn is_applicable(&self) -> bool {
        self.plans.first().is_some_and(|plan| !plan.is_stopped())
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        // Proposals were already confirmed, one group at a time.
        let question = "Add the skill `propose-rules` to the sources?";
        self.command.install_skill.then_some((question, NonInteractive::Proceed))
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.plans.push(self.project.apply_and_sync(lock, &self.plans[0])?);
        Ok(())
    }

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome> {
        if status == MutationStatus::DryRun {
            context.print_stderr(|text| text.write_line(DRY_RUN_MESSAGE));
            return Ok(Outcome::Success);
        }
        let plans = &self.plans;
        plans.iter().for_each(|plan| context.print_diagnostics(&plan.warnings));
        self.command.print_text(context, |text| write_plans(text, plans))?;
        if self.command.format.get() == Format::Json {
            let plans = plans.iter().map(|plan| {
                PlanJson::new(plan, context.is_verbose()).with_applied(!plan.is_stopped())
            });
            context.print_json(&ProposalsJson::new(self.findings, plans.collect()))?;
        }
        Ok(Outcome::from_success(plans.iter().all(|plan| plan.summary().blocked == 0)))
    }
}

/// Prompts for each group of proposals on the terminal.
fn prompt_for_groups(
    context: &Context,
    proposer: &Proposer,
    confirmation: &mut Confirmation,
) -> Result<()> {
    while let Some(group) = confirmation.current_group() {
        let near_miss = if group.near_misses.is_empty() { "" } else { "keep LETTER, " };
        context.print_stderr(|text| {
            text.write_line("");
            view::write_group(text, &group, &confirmation.findings);
            text.push(format!("\ngo, skip NUMBERS, none, {near_miss}add RULE or quit: "));
        });
        let mut line = String::new();
        let answer = if io::stdin().read_line(&mut line)? == 0 {
            Some(GroupAnswer::Quit)
        } else {
            GroupAnswer::parse(&line)
        };
        let dropped_count = confirmation.findings.dropped.len();
        match answer {
            Some(GroupAnswer::Quit) => {
                return Err(Error::Refused(vec![Diagnostic::error(
                    DiagnosticCode::Declined,
                    "nothing was changed",
                )]));
            }
            Some(answer)
                if confirmation.apply_answer(answer.clone(), |rule| proposer.route_rule(rule)) =>
            {
                context.print_stderr(|text| {
                    confirmation.findings.dropped[dropped_count..]
                        .iter()
                        .for_each(|rule| view::write_dropped(text, rule))
                });
            }
            _ => context.print_stderr(|text| {
                text.write_line("Invalid answer for this group; enter one of the listed commands.")
            }),
        }
    }
    Ok(())
}

fn report_unknown_item(number: usize) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::NoSuchItem, format!("no item has the number {number}"))
        .help("run it without --yes to see the numbers")
}

/// Writes the changes to the sources, then those to the outputs.
fn write_plans(text: &mut Text, plans: &[Plan]) {
    text.write_line("");
    plans.iter().for_each(|plan| plan_view::write_changes(text, plan));
    text.end_section();
    text.write_line(match plans {
        [_, outputs] if outputs.is_stopped() => "The sources were changed. A blocked file prevents updating the outputs; resolve it and run `ruleform apply`.",
        [_, _] if !plans.iter().all(Plan::is_empty) => "Applied. `ruleform undo` reverts the whole run.",
        _ => "Nothing was changed.",
    });
}
