//! `.stdai/sources.lock`: the commit and content hash of each git source.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Table, value};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::path::ProjectPath;
use crate::model::{GitRemote, ProjectConfig, SourceLocation};
use crate::source::{Tree, check_conflict_markers};

pub(super) const PINS: &str = crate::base::layout::SOURCES_LOCK;
const VERSION: i64 = 1;
const HEADER: &str = "# Written by ruleform. Commit it; `ruleform pull --update` moves the pins.\n";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(super) struct Pin {
    url: String,
    #[serde(rename = "ref")]
    reference: String,
    pub paths: Vec<String>,
    pub commit: String,
    pub hash: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pins {
    pins: BTreeMap<String, Pin>,
    /// What the file says, or `None` if it is damaged.
    recorded: Option<BTreeMap<String, Pin>>,
    text: Option<String>,
}

/// How the lock file must change. A side is `None` where there is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinChange {
    pub path: ProjectPath,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Deserialize)]
struct Stored<Sources> {
    version: i64,
    #[serde(default)]
    sources: Sources,
}

impl Pin {
    pub fn new(remote: &GitRemote, paths: &[String], commit: String, hash: String) -> Self {
        let (url, reference) = (remote.redact_url(), remote.reference.clone());
        Self { url, reference, paths: paths.into(), commit, hash }
    }

    /// Both go into commands and paths, and the file is untrusted.
    fn is_well_formed(&self) -> bool {
        let is_hex = |text: &str| text.len() >= 40 && text.bytes().all(|b| b.is_ascii_hexdigit());
        is_hex(&self.commit) && is_hex(&self.hash)
    }
}

impl Pins {
    pub fn read(project: &Tree) -> Result<Self, Diagnostic> {
        let Some(file) = project.open_generated(PINS)? else {
            return Ok(Self::from_file(BTreeMap::new(), None));
        };
        if let Err(error) = check_conflict_markers(PINS, file.text.as_bytes()) {
            let help = "resolve the conflict, or pin again with `ruleform pull --update`";
            return Err(error.with_code(DiagnosticCode::InvalidPins).help(help));
        }
        let versioned = toml_edit::de::from_str::<Stored<serde::de::IgnoredAny>>(&file.text);
        if versioned.is_ok_and(|stored| stored.version > VERSION) {
            let message = format!("{PINS} was written by a newer ruleform");
            let error = Diagnostic::error(DiagnosticCode::UnsupportedVersion, message)
                .help("upgrade ruleform");
            return Err(error.at(Location::file(PINS)));
        }
        let span = match toml_edit::de::from_str::<Stored<BTreeMap<_, Pin>>>(&file.text) {
            Ok(stored) if stored.sources.values().all(Pin::is_well_formed) => {
                return Ok(Self::from_file(stored.sources, Some(file.text)));
            }
            Ok(_) => None,
            Err(error) => error.span(),
        };
        Err(Diagnostic::error(DiagnosticCode::InvalidPins, format!("{PINS} is damaged"))
            .at(span.map_or(Location::file(PINS), |span| file.locate(span)))
            .help("resolve any merge conflict, or pin again with `ruleform pull --update`"))
    }

    /// No pins, in place of a damaged file.
    pub fn replacing(project: &Tree) -> Result<Self, Diagnostic> {
        Ok(Self { text: project.open_generated(PINS)?.map(|file| file.text), ..Self::default() })
    }

    fn from_file(pins: BTreeMap<String, Pin>, text: Option<String>) -> Self {
        Self { recorded: Some(pins.clone()), pins, text }
    }

    /// A pin counts only while the config still names its repository and its branch or `rev`.
    pub fn get(&self, name: &str, remote: &GitRemote) -> Option<&Pin> {
        let pin = self.pins.get(name)?;
        (pin.url == remote.redact_url() && pin.reference == remote.reference).then_some(pin)
    }

    /// What the file says, whether or not it still counts.
    pub fn recorded(&self, name: &str) -> Option<&Pin> {
        self.recorded.as_ref()?.get(name)
    }

    pub fn set(&mut self, name: &str, pin: Pin) {
        self.pins.insert(name.into(), pin);
    }

    /// `None` if the file is right as it is. A disabled source keeps its pin.
    pub fn change(mut self, config: &ProjectConfig) -> Option<PinChange> {
        let place = |name: &String| config.sources.get(name).map(|source| &source.location);
        self.pins.retain(|name, _| matches!(place(name), Some(SourceLocation::Git(_))));
        let path =
            ProjectPath::new(PINS).ok().filter(|_| self.recorded.as_ref() != Some(&self.pins))?;
        let new = (!self.pins.is_empty()).then(|| self.to_toml());
        Some(PinChange { path, old: self.text, new })
    }

    fn to_toml(&self) -> String {
        let mut sources = Table::new();
        sources.set_implicit(true);
        for (name, pin) in &self.pins {
            let entries = [
                ("url", value(&pin.url)),
                ("ref", value(&pin.reference)),
                ("paths", value(Array::from_iter(&pin.paths))),
                ("commit", value(&pin.commit)),
                ("hash", value(&pin.hash)),
            ];
            sources[name] = Table::from_iter(entries).into();
        }
        let top = Table::from_iter([("version", value(VERSION)), ("sources", sources.into())]);
        format!("{HEADER}{}", DocumentMut::from(top))
    }
}
