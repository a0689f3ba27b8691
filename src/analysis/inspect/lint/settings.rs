//! The instruction paths that `.vscode/settings.json` names.

use serde::Serialize;
use serde_json::Value;

use crate::analysis::inspect::Inspection;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::ConfigFileEditor;
use crate::system::walk::Destination;

const SETTINGS_PATH: &str = ".vscode/settings.json";

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SettingsReference {
    pub setting: String,
    /// `None` if the path is outside the repository.
    pub path: Option<ProjectPath>,
    pub exists: bool,
}

pub fn collect_settings_references(
    inspection: &Inspection,
) -> Result<(Vec<SettingsReference>, Vec<Diagnostic>)> {
    let (mut references, mut findings) = (Vec::new(), Vec::new());
    let (Some(text), Ok(file)) =
        (inspection.reader.read_text(SETTINGS_PATH)?, ProjectPath::new(SETTINGS_PATH))
    else {
        return Ok((references, findings));
    };
    let Ok(settings) = ConfigFileEditor::parse(&file, Some(text.as_bytes())) else {
        let finding = Diagnostic::warning(
            DiagnosticCode::InvalidSettings,
            "the file does not parse, so its paths were not checked",
        );
        return Ok((
            references,
            vec![finding.at(Location::file(SETTINGS_PATH)).help("correct its syntax")],
        ));
    };
    for (setting, value) in settings.value().as_object().into_iter().flatten() {
        for written in list_setting_paths(setting, value) {
            let reference = resolve_reference(inspection, setting, written)?;
            if !reference.exists {
                inspection.work.consume(text.len())?;
                findings.push(
                    report_missing_path(&reference).at(locate_setting(&text, setting, written)),
                );
            }
            references.push(reference);
        }
    }
    Ok((references, findings))
}

/// `chat.*Locations` enables directories, and `github.copilot.chat.*.instructions` lists files.
fn list_setting_paths<'a>(setting: &str, value: &'a Value) -> Vec<&'a str> {
    match value {
        Value::Object(directories)
            if setting.starts_with("chat.") && setting.ends_with("Locations") =>
        {
            let enabled =
                directories.iter().filter(|(_, is_enabled)| is_enabled.as_bool() == Some(true));
            enabled.map(|(directory, _)| directory.as_str()).collect()
        }
        Value::Array(items)
            if setting.starts_with("github.copilot.") && setting.ends_with(".instructions") =>
        {
            items.iter().filter_map(|item| item.get("file")?.as_str()).collect()
        }
        _ => Vec::new(),
    }
}

fn resolve_reference(
    inspection: &Inspection,
    setting: &str,
    written: &str,
) -> Result<SettingsReference> {
    let written = written.trim_start_matches("${workspaceFolder}/").replace('\\', "/");
    // For a glob, only its literal directory prefix must exist.
    let literal = written.split('/').take_while(|part| !part.contains(['*', '?', '{']));
    let literal = literal.collect::<Vec<_>>().join("/");
    let is_external = written.starts_with(['/', '~', '$']) || written.contains(':');
    let found = if is_external {
        Destination::Outside
    } else {
        inspection.reader.store.follow(&literal)?
    };
    let path = ProjectPath::resolve("", &literal).filter(|_| found != Destination::Outside);
    let exists = matches!(found, Destination::File(_) | Destination::Folder(_));
    Ok(SettingsReference { setting: setting.to_owned(), path, exists })
}

fn report_missing_path(SettingsReference { setting, path, .. }: &SettingsReference) -> Diagnostic {
    match path {
        Some(path) => Diagnostic::warning(
            DiagnosticCode::MissingSettingsPath,
            format!("`{setting}` names {path}, which does not exist"),
        )
        .help("create it, or remove the entry"),
        None => Diagnostic::warning(
            DiagnosticCode::SettingsPathOutside,
            format!("`{setting}` names a path outside the repository"),
        )
        .help("move the instructions into the repository, or move the entry to your user settings"),
    }
}

fn locate_setting(text: &str, setting: &str, written: &str) -> Location {
    let key = text.find(setting).unwrap_or(0);
    let offset = key + text[key..].find(written).unwrap_or(0);
    Location::span(SETTINGS_PATH, text, offset..offset)
}
