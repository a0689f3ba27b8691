//! Compares what a client sent with what `ruleform resolve` says that it sends.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::Fallible;
use crate::jail::Outcome;
use crate::workload::{COMMAND, READ_PATH, SKILLS, SUBAGENT, format_canary, run_ruleform};

#[derive(Deserialize)]
struct Resolved {
    stacks: BTreeMap<String, Vec<Load>>,
}

#[derive(Deserialize)]
struct Load {
    file: String,
    when: String,
    status: String,
}

pub fn list_differences(target: &str, project: &Path, outcome: &Outcome) -> Fallible<Vec<String>> {
    let texts = crate::read_text_files(project)?;
    // How often each canary is sent at start, and by the end.
    let mut predicted: BTreeMap<_, [usize; 2]> = texts
        .values()
        .flat_map(|text| find_canaries(text))
        .map(|canary| (canary, [0, 0]))
        .collect();
    for (path, is_at_start) in list_loaded_files(target, project)? {
        for canary in find_canaries(&texts[&path]) {
            let [at_start, total] = predicted.entry(canary).or_default();
            *at_start += usize::from(is_at_start);
            *total += 1;
        }
    }
    // These are listed, not loaded as instructions.
    for name in SKILLS.into_iter().chain([COMMAND, SUBAGENT]) {
        predicted.remove(format_canary(name).as_str());
    }
    let (first, last) = outcome.get_first_and_last_turn();
    let differences = predicted.into_iter().filter_map(|(canary, predicted)| {
        let sent = [first, last].map(|turn| turn.matches(canary).count());
        (sent != predicted).then(|| format!("{canary}: predicted {predicted:?}, sent {sent:?}"))
    });
    Ok(differences.collect())
}

/// Each file that arrives once the model has read [`READ_PATH`], and whether it does so at start.
fn list_loaded_files(target: &str, project: &Path) -> Fallible<Vec<(String, bool)>> {
    let report = run_ruleform(project, &["resolve", READ_PATH, "--target", target, "--json"])?;
    let mut report: Resolved = serde_json::from_str(&report)?;
    let stack = report.stacks.remove(target).ok_or("resolve gave no stack")?.into_iter();
    let sent =
        stack.filter(|load| load.status == "loaded" && matches!(&*load.when, "start" | "read"));
    Ok(sent.map(|load| (load.file, load.when == "start")).collect())
}

fn find_canaries(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("canary(")
        .filter_map(|(offset, _)| text[offset..].split_inclusive(')').next())
}
