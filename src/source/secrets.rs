//! The literal secrets in a project's shared sources.

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::secret;
use crate::model::Document;
use crate::model::output::Origin;
use crate::source::Sources;

/// Below this many documents, starting threads costs more than they save.
const MIN_PARALLEL_DOCUMENTS: usize = 256;

impl Sources {
    /// The warnings of a plan: one for each setting, and one for each document's file.
    pub fn list_secret_warnings(&self) -> Vec<Diagnostic> {
        if self.is_private {
            return Vec::new();
        }
        let mut warnings = self.find_secret_settings(Severity::Warning);
        if self.documents.len() < MIN_PARALLEL_DOCUMENTS {
            warnings.extend(self.documents.iter().flat_map(find_document_secrets));
        } else {
            warnings.par_extend(self.documents.par_iter().flat_map_iter(find_document_secrets));
        }
        warnings
    }

    /// The secrets in MCP servers, hooks and permission rules.
    pub fn find_secret_settings(&self, severity: Severity) -> Vec<Diagnostic> {
        let servers = self.servers.iter().flat_map(|server| {
            let tables = [json!(server.fields), json!(server.overrides)];
            tables.map(|table| (&server.origin, json!({ &server.name: table })))
        });
        let hooks =
            self.policy.hooks.iter().map(|it| (&it.origin, json!({ &it.event: it.fields })));
        let rules = self
            .policy
            .rules
            .iter()
            .map(|it| (&it.origin, json!({ it.decision.as_str(): it.text })));
        let shared = servers.chain(hooks).chain(rules).filter(|(origin, _)| !origin.is_personal());
        shared.flat_map(|(origin, it)| report_settings(severity, origin.as_str(), &it)).collect()
    }
}

/// A diagnostic for each secret in `settings`, the content of the file at `path`.
pub fn report_settings(severity: Severity, path: &str, settings: &Value) -> Vec<Diagnostic> {
    let report = |(key, kind)| {
        report_secret(severity, format!("`{key}` looks like {kind}"), Location::file(path))
    };
    secret::find_in_settings(settings).into_iter().map(report).collect()
}

pub fn report_secret(severity: Severity, message: String, location: Location) -> Diagnostic {
    let help = "revoke it, and refer to a variable such as ${TOKEN} instead";
    Diagnostic::new(severity, DiagnosticCode::LiteralSecret, message).at(location).help(help)
}

fn find_document_secrets(document: &Document) -> Vec<Diagnostic> {
    if document.personal {
        return Vec::new();
    }
    let fields = json!([document.description, document.fields]).to_string();
    let own = [&*document.body.text, &fields].map(|text| (&document.origin, text));
    let files =
        document.files.iter().filter_map(|it| Some((&it.origin, str::from_utf8(&it.bytes).ok()?)));
    let report = |(origin, text): (&Origin, &str)| {
        let message =
            format!("the file holds what looks like {}", secret::find_in_text(text).first()?.kind);
        Some(report_secret(Severity::Warning, message, Location::file(origin)))
    };
    own.into_iter().chain(files).filter_map(report).collect()
}
