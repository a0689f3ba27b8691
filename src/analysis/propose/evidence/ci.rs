//! Extracts violated lint rules and printed advice from the log of a failed CI run.

use std::collections::HashSet;

use super::{ChangeId, Evidence, EvidenceKind, parse_number_after};
use crate::analysis::propose::lint_catalog::KnownRule;
use crate::base::text::collapse_whitespace;

const FAILURE_KEYWORDS: [&str; 6] =
    ["error", "fail", "out of date", "outdated", "stale", "not up to date"];
const ADVICE_PREFIXES: [&str; 3] = ["run `", "run '", "run \""];
/// Advice that tools print on any failure, which is not specific to the project.
const GENERIC_ADVICE: [&str; 6] =
    ["--explain", "--help", "backtrace", "--verbose", "audit", "fund"];
const MAX_LINE_BYTES: usize = 500;

pub fn parse_ci_log(name: &str, log: &str) -> Vec<Evidence> {
    let file_name = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let number = parse_number_after(log, "/pull/").or_else(|| parse_number_after(file_name, "pr-"));
    let change = number.map_or_else(|| ChangeId::Log(name.to_owned()), ChangeId::PullRequest);
    let mut seen = HashSet::new();
    let lines = log.lines().enumerate().filter(|(_, line)| line.len() <= MAX_LINE_BYTES);
    let failures = lines.filter_map(|(index, line)| {
        let line = console::strip_ansi_codes(line);
        let text = collapse_whitespace(strip_log_prefix(&line));
        let derived_rule =
            derive_rule(&text).filter(|derived_rule| seen.insert(derived_rule.clone()))?;
        let evidence = Evidence::new(EvidenceKind::CiLog, format!("{name}:{}", index + 1), text);
        Some(Evidence {
            change: Some(change.clone()),
            derived_rule: Some(derived_rule),
            ..evidence
        })
    });
    failures.collect()
}

/// Removes the job, step and timestamp that GitHub prefixes to `line`.
fn strip_log_prefix(line: &str) -> &str {
    let stamped =
        line.split_once("Z ").filter(|(stamp, _)| stamp.ends_with(|c: char| c.is_ascii_digit()));
    stamped.map_or(line, |(_, message)| message)
}

fn derive_rule(message: &str) -> Option<String> {
    let lower = message.to_ascii_lowercase();
    // The log also echoes each step's script, with messages that were never printed.
    if lower.contains("echo ") || lower.starts_with("##[group]") {
        return None;
    }
    let is_failure = FAILURE_KEYWORDS.iter().any(|word| lower.contains(word));
    let is_finding = is_failure || lower.contains(".py:") || lower.contains("clippy::");
    if let Some(known) = is_finding.then(|| KnownRule::find_in_output(message)).flatten() {
        return Some(known.rule.clone());
    }
    let (start, opening) =
        ADVICE_PREFIXES.iter().find_map(|verb| Some((lower.find(verb)?, verb)))?;
    let (command, _) = message[start + opening.len()..].split_once(&opening[4..])?;
    let is_specific = !GENERIC_ADVICE.iter().any(|generic| lower.contains(generic));
    ((is_failure || lower.contains("please")) && is_specific)
        .then(|| format!("Run `{command}` before pushing."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broken_rules_and_advice_are_each_read_once() {
        let log = "git checkout refs/remotes/pull/12/merge\n\
                   echo \"error: run 'make docs'\"\n\
                   lint\tRun\t2026-01-02T03:04:05.6Z   3:1  \x1b[31merror\x1b[0m  Unexpected  no-console\n\
                   9:1  error  Unexpected  no-console\n\
                   ##[error]Generated files are out of date. Run 'make generate'.\n\
                   For more about this error, run `rustc --explain E0308`.\n";
        let read = parse_ci_log("ci.log", log);
        let derived_rules: Vec<_> =
            read.iter().filter_map(|found| found.derived_rule.as_deref()).collect();
        assert_eq!(
            derived_rules,
            [
                "Do not leave `console.log` calls in the code.",
                "Run `make generate` before pushing."
            ]
        );
        assert_eq!(
            (read[0].id.as_str(), &read[0].change),
            ("ci.log:3", &Some(ChangeId::PullRequest(12)))
        );
    }
}
