//! The table in docs/delivery.md: one project, three generators, and what each client receives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Fallible;
use crate::client::{Client, Package};
use crate::jail::Job;
use crate::score::{Fault, Score, compute_score};
use crate::workload::{self, Document, READ_PATH};

struct Peer {
    name: &'static str,
    package: &'static str,
    version: &'static str,
    command: &'static str,
    sources: fn(&[Document], &[&str]) -> Fallible<TempDir>,
}

const PEERS: [Peer; 2] = [
    Peer {
        name: "rulesync",
        package: "rulesync",
        version: "17.0.0",
        command: "generate",
        sources: workload::create_rulesync_project,
    },
    Peer {
        name: "ruler",
        package: "@intellectronica/ruler",
        version: "0.3.44",
        command: "apply",
        sources: workload::create_ruler_project,
    },
];

/// A generator's title, and its score for each client that it has a target for.
type Column = (String, Vec<Option<Score>>);

pub fn print_report(clients: &[Client], installs: &Path, latest: bool) -> Fallible {
    let documents = workload::create_documents();
    let measure = |client: &Client, project: &Path| {
        compute_score(client, &documents, project, &client.run_read(installs, project, READ_PATH)?)
    };
    let targets: Vec<_> = clients.iter().map(|client| client.target.as_str()).collect();
    let ruleform_project = workload::create_applied_project(&documents, &targets)?;
    let scores = clients.iter().map(|client| measure(client, ruleform_project.path()).map(Some));
    let mut columns = vec![("ruleform".to_owned(), scores.collect::<Fallible<_>>()?)];
    for peer in &PEERS {
        let version = peer.to_package().install(&installs.join(peer.name), latest)?;
        let (_scratch, project) = peer.generate_outputs(clients, &documents, installs)?;
        let scores = clients.iter().map(|client| {
            client.peers.contains_key(peer.name).then(|| measure(client, &project)).transpose()
        });
        columns.push((format!("{} {version}", peer.name), scores.collect::<Fallible<_>>()?));
    }
    print_table(clients, &columns);
    Ok(())
}

impl Peer {
    fn to_package(&self) -> Package {
        let program = format!(".bin/{}", self.name);
        Package { package: self.package.into(), version: self.version.into(), program }
    }

    fn generate_outputs(
        &self,
        clients: &[Client],
        documents: &[Document],
        installs: &Path,
    ) -> Fallible<(TempDir, PathBuf)> {
        let targets = clients.iter().filter_map(|client| client.peers.get(self.name));
        let sources = (self.sources)(documents, &targets.map(String::as_str).collect::<Vec<_>>())?;
        let job = Job {
            install: installs.join(self.name),
            program: self.to_package().program,
            runs: vec![vec![self.command.into()]],
            ..Job::default()
        };
        let (outcome, scratch) = job.run(sources.path())?;
        if !outcome.succeeded {
            return Err(format!("{} failed:\n{}", self.name, outcome.output).into());
        }
        let project = scratch.path().join("project");
        Ok((scratch, project))
    }
}

fn print_table(clients: &[Client], columns: &[Column]) {
    let print_row = |head: &str, cell: &dyn Fn(&Column) -> String| {
        println!("| {head} | {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "));
    };
    print_row("Client", &|(title, _)| title.clone());
    print_row("---", &|_| "---".into());
    for (index, client) in clients.iter().enumerate() {
        print_row(&client.target, &|(_, scores)| format_summary(scores[index].iter()));
    }
    print_row("**All**", &|(_, scores)| format_summary(scores.iter().flatten()));
}

/// Right verdicts, the largest start, and the faults by kind.
fn format_summary<'a>(scores: impl Iterator<Item = &'a Score>) -> String {
    let (mut judged, mut start, mut faults) = (0, 0.0, BTreeMap::<Fault, usize>::new());
    for score in scores {
        judged += score.judged;
        start = score.start.max(start);
        score.faults.values().for_each(|&fault| *faults.entry(fault).or_default() += 1);
    }
    if judged == 0 {
        return "no target".into();
    }
    let correct_count = judged - faults.values().sum::<usize>();
    let faults = faults.iter().map(|(fault, count)| format!(", {count} {fault:?}").to_lowercase());
    format!("{correct_count}/{judged}, {start:.2}x{}", faults.collect::<String>())
}
