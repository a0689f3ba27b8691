//! Checks stay out of a client's coding context, and a client can be the judge of `review`.

use std::path::Path;

use tempfile::TempDir;

use crate::client::Client;
use crate::jail::Job;
use crate::workload::{self, READ_PATH, format_canary};
use crate::{Fallible, run_checked};

const RULEFORM: &str = env!("CARGO_BIN_EXE_ruleform");

pub fn check_isolation_of_checks(client: &Client, installs: &Path) -> Fallible<Vec<String>> {
    let outcome = client.run_read(installs, create_project(client)?.path(), READ_PATH)?;
    let has_leaked = outcome.get_first_and_last_turn().1.contains(&format_canary("check"));
    Ok(has_leaked.then(|| "a check reached the model".into()).into_iter().collect())
}

/// Each answer of the mock model must come back through `CLIENT -p` as the right exit status.
pub fn check_as_judge(client: &Client, installs: &Path) -> Fallible<Vec<String>> {
    let project = create_project(client)?;
    fs_err::copy(RULEFORM, project.path().join("ruleform"))?;
    let script = format!(
        "git add {READ_PATH} && git -c user.name=test -c user.email=test@example.com commit -qm Start && \
         echo changed >> {READ_PATH} && \
         ./ruleform review --base HEAD --judge '../install/node_modules/{} -p'; echo status $?",
        client.package.program
    );
    let mut failures = Vec::new();
    let answers =
        [r#"{"verdict": "pass"}"#, r#"{"verdict": "fail", "reason": "No."}"#, "Looks good."];
    for (status, answer) in answers.into_iter().enumerate() {
        let runs = vec![vec!["-c".into(), script.clone()]];
        let job = Job {
            program: "/bin/sh".into(),
            runs,
            answer: Some(answer.into()),
            ..client.create_job(installs)
        };
        let (outcome, _) = job.run(project.path())?;
        let was_asked = outcome
            .turns
            .iter()
            .any(|turn| turn.contains(&format_canary("check")) && turn.contains("+changed"));
        if !was_asked || !outcome.output.contains(&format!("status {status}")) {
            failures.push(format!("the answer `{answer}` gave:\n{}", outcome.output));
        }
    }
    Ok(failures)
}

fn create_project(client: &Client) -> Fallible<TempDir> {
    let project = workload::create_applied_project(&[], &[&client.target, "amp", "cursor"])?;
    crate::write_file(
        &project.path().join(".stdai/standards/checks/one.md"),
        &format_canary("check"),
    )?;
    run_checked(std::process::Command::new(RULEFORM).arg("apply").current_dir(project.path()))?;
    Ok(project)
}
