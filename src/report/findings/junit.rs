//! JUnit XML: a test case per finding, which fails only if the finding fails the command.

use super::{format_locations, format_severity};
use crate::base::diagnostic::Diagnostic;
use crate::report::markdown::escape_xml;

pub fn format_report(command: &str, findings: &[(&Diagnostic, bool)], passed: &[String]) -> String {
    let suite = escape_xml(&format!("ruleform {command}"));
    let format_passed_case =
        |name: &str| format!("    <testcase classname=\"{suite}\" name=\"{name}\"/>\n");
    let mut cases: Vec<_> = findings
        .iter()
        .enumerate()
        .map(|(index, finding)| format_test_case(index + 1, finding.0, finding.1))
        .collect();
    cases.extend(passed.iter().map(|name| format_passed_case(&escape_xml(name))));
    // Some CI systems treat a report without test cases as a failed run.
    if cases.is_empty() {
        cases.push(format_passed_case("no findings"));
    }
    let failures = findings.iter().filter(|(_, is_failure)| *is_failure).count();
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\"", cases.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
         <testsuite name=\"{suite}\" {counts} skipped=\"0\">\n{}  </testsuite>\n</testsuites>\n",
        cases.concat()
    )
}

/// `number` makes the name unique, because CI systems merge cases of the same name.
fn format_test_case(number: usize, finding: &Diagnostic, is_failure: bool) -> String {
    let (code, level, locations) =
        (finding.code, format_severity(finding.severity), format_locations(finding));
    let name = escape_xml(&format!("{number}. {}", locations.first().unwrap_or(&finding.message)));
    let message = escape_xml(&finding.message);
    let lines = locations.iter().chain(&finding.help).map(|line| escape_xml(line));
    let detail = lines.collect::<Vec<_>>().join("\n");
    let inner = match is_failure {
        true => format!("<failure type=\"{level}\" message=\"{message}\">{detail}</failure>"),
        false => format!("<system-out>{level}: {message}\n{detail}</system-out>"),
    };
    format!("    <testcase classname=\"{code}\" name=\"{name}\">\n      {inner}\n    </testcase>\n")
}
