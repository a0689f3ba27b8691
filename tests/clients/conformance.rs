//! Checks that each client sends what the load model predicts and what the sources specify.

use std::path::Path;

use crate::client::{self, Capability, Client};
use crate::score::{Fault, compute_score};
use crate::workload::{self, COMMAND, MENTION_LIKE_TEXT, READ_PATH, SUBAGENT, format_canary};
use crate::{Fallible, handwritten, policy, prediction, review, server};

type Failures = Fallible<Vec<String>>;

pub fn check_clients(clients: &[Client], installs: &Path, only_policy: bool) -> Fallible {
    let documents = workload::create_documents();
    let all = client::load_clients();
    let targets: Vec<_> =
        all.iter().map(|client| client.target.as_str()).chain(["cursor"]).collect();
    let all_targets_project = workload::create_applied_project(&documents, &targets)?;
    let personal = workload::create_applied_project(&documents, &targets)?;
    crate::write_file(&personal.path().join("CLAUDE.local.md"), &format_canary("personal"))?;
    let handwritten = handwritten::create_projects()?;

    let mut failure_count = 0;
    for client in clients {
        let test = ClientTest { client, installs };
        let mut report = |title: &str, failures: Failures| {
            let failures = failures.unwrap_or_else(|error| vec![error.to_string()]);
            let verdict = if failures.is_empty() { "ok" } else { "FAILED" };
            println!("{}: {title} ... {verdict}", client.name);
            failures.iter().for_each(|failure| println!("    {failure}"));
            failure_count += usize::from(!failures.is_empty());
        };
        policy::check_policy(client, installs, &mut report);
        if only_policy {
            continue;
        }
        for (title, project) in &handwritten {
            report(title, test.check_load_model(project.path()));
        }
        let alone = workload::create_applied_project(&documents, &[&client.target])?;
        for (title, project) in [("alone", &alone), ("with every target", &all_targets_project)] {
            report(&format!("rules, {title}"), test.check_rule_delivery(project.path()));
            report(
                &format!("command, subagent and server, {title}"),
                test.check_features(project.path()),
            );
        }
        report("rules, beside a CLAUDE.local.md", test.check_rule_delivery(personal.path()));
        report("checks", review::check_isolation_of_checks(client, installs));
        if client.has_capability(Capability::Judging) {
            report("as the judge of `review`", review::check_as_judge(client, installs));
        }
        report("100 KiB of rules", test.check_long_text());
    }
    if failure_count > 0 { Err(format!("{failure_count} checks failed").into()) } else { Ok(()) }
}

struct ClientTest<'a> {
    client: &'a Client,
    installs: &'a Path,
}

impl ClientTest<'_> {
    fn check_load_model(&self, project: &Path) -> Failures {
        let outcome = self.client.run_read(self.installs, project, READ_PATH)?;
        prediction::list_differences(&self.client.target, project, &outcome)
    }

    fn check_rule_delivery(&self, project: &Path) -> Failures {
        let outcome = self.client.run_read(self.installs, project, READ_PATH)?;
        let mut failures = prediction::list_differences(&self.client.target, project, &outcome)?;
        let score = compute_score(self.client, &workload::create_documents(), project, &outcome)?;
        failures.extend(score.faults.iter().map(|(name, fault)| format!("{name}: {fault:?}")));
        let (_, last) = outcome.get_first_and_last_turn();
        if last.matches(MENTION_LIKE_TEXT).count() < last.matches("# Guidance").count() {
            failures.push(format!("{MENTION_LIKE_TEXT} did not arrive as text"));
        }
        if score.start > 1.0 {
            failures.push(format!("it starts with {:.2} times the always-on text", score.start));
        }
        Ok(failures)
    }

    /// Beyond a fixed size limit, a reference to a rule's path may replace its text.
    fn check_long_text(&self) -> Failures {
        let documents = workload::create_long_documents();
        let project = workload::create_applied_project(&documents, &[&self.client.target])?;
        let outcome = self.client.run_read(self.installs, project.path(), READ_PATH)?;
        let mut failures =
            prediction::list_differences(&self.client.target, project.path(), &outcome)?;
        let (first, _) = outcome.get_first_and_last_turn();
        for (name, fault) in
            compute_score(self.client, &documents, project.path(), &outcome)?.faults
        {
            let is_pointed_to = fault == Fault::Missing && first.contains(&format!("/{name}.md"));
            if !(is_pointed_to && self.client.has_fixed_limit) {
                failures.push(format!("{name}: {fault:?}"));
            }
        }
        Ok(failures)
    }

    fn check_features(&self, project: &Path) -> Failures {
        let outcome = self.client.invoke_command(self.installs, project, COMMAND, "Ada")?;
        let (first, last) = outcome.get_first_and_last_turn();
        let lacks =
            |capability, condition: bool| self.client.has_capability(capability) && !condition;
        let mut failures = Vec::new();
        let expanded = format!("{} for <Ada>", format_canary(COMMAND));
        if lacks(Capability::Arguments, first.contains(&expanded)) {
            failures.push("the command did not get its argument".into());
        }
        if lacks(Capability::Positions, first.contains("first <Ada>")) {
            failures.push("the command did not get its first argument by number".into());
        }
        if lacks(Capability::Commands, last.contains(&format_canary(COMMAND))) {
            failures.push("the command was not expanded".into());
        }
        if lacks(Capability::Subagents, first.contains(&format_canary(SUBAGENT))) {
            failures.push("the subagent is not listed".into());
        }
        let expected = server::Start {
            argument: "two words".into(),
            variable: Some(server::VALUE.into()),
            setting: Some("on".into()),
        };
        let starts = &outcome.servers;
        if lacks(
            Capability::Servers,
            !starts.is_empty() && starts.iter().all(|start| *start == expected),
        ) {
            failures.push(format!("the server should start as {expected:?}, not {starts:?}"));
        }
        Ok(failures)
    }
}
