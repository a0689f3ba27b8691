//! SARIF 2.1.0, as far as GitHub code scanning reads it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::format_severity;
use crate::base::diagnostic::{Diagnostic, Label, Severity};

pub fn format_report(findings: &[&Diagnostic]) -> String {
    let codes: BTreeSet<_> = findings.iter().map(|finding| finding.code).collect();
    let rule =
        |code: &str| json!({ "id": code, "shortDescription": { "text": code.replace('-', " ") } });
    let rules: Vec<_> = codes.into_iter().map(rule).collect();
    let driver =
        json!({ "name": "ruleform", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints" }],
    });
    log["runs"][0]["results"] = findings.iter().map(|finding| build_result(finding)).collect();
    crate::report::format_json(log, crate::base::secret::mask_secrets)
}

fn build_result(finding: &Diagnostic) -> Value {
    let level =
        if finding.severity == Severity::Info { "note" } else { format_severity(finding.severity) };
    let lines: Vec<_> = [&finding.message].into_iter().chain(&finding.help).cloned().collect();
    // Square brackets would make a link.
    let text = lines.join("\n").replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    let mut result = json!({ "ruleId": finding.code, "level": level, "message": { "text": text } });
    if let Some((first, others)) = finding.labels.split_first() {
        result["locations"] = json!([build_location(0, first)]);
        let related =
            others.iter().enumerate().map(|(index, label)| build_location(index + 1, label));
        result["relatedLocations"] = related.collect();
    }
    result
}

fn build_location(id: usize, label: &Label) -> Value {
    let excerpt = label.location.excerpt.as_ref();
    let (line, column) = excerpt.map_or((1, 1), |excerpt| (excerpt.line, excerpt.column));
    json!({
        "id": id,
        "physicalLocation": {
            "artifactLocation": { "uri": encode_uri(&label.location.path), "uriBaseId": "%SRCROOT%" },
            "region": { "startLine": line, "startColumn": column },
        },
    })
}

fn encode_uri(path: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}
