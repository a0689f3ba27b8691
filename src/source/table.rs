//! Reads a TOML table key by key, with every problem at its line.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml_edit::TableLike;

use super::text_file::{Problems, unknown_key};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::text;

/// A TOML table being read. A key that nobody asks for is reported as unknown.
pub(super) struct Table<'a, 'f> {
    entries: &'a dyn TableLike,
    /// Of its name.
    span: Option<Range<usize>>,
    problems: &'a mut Problems<'f>,
    known: Vec<&'a str>,
}

impl<'a, 'f> Table<'a, 'f> {
    pub fn read(
        entries: &'a dyn TableLike,
        span: Option<Range<usize>>,
        problems: &'a mut Problems<'f>,
        read: impl FnOnce(&mut Self),
    ) {
        let mut table = Self { entries, span, problems, known: Vec::new() };
        read(&mut table);
        let known: BTreeSet<_> = table.known.drain(..).collect();
        for (key, _) in entries.iter().filter(|(key, _)| !known.contains(key)) {
            let help = text::suggest_closest_match(key, known.iter().copied());
            let help = help.unwrap_or("it has no effect; remove it".into());
            table.report(key, unknown_key(Severity::Warning, key).help(help));
        }
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &'a str) -> Option<T> {
        self.known.push(key);
        let value = self.entries.get(key)?.clone().into_value().ok()?;
        let read = T::deserialize(value.into_deserializer()).map_err(|error| {
            let message = format!("`{key}` has the wrong form: {}", error.message());
            Diagnostic::error(DiagnosticCode::InvalidValue, message)
                .help("give it a value of the expected form")
        });
        self.problems.check(self.span_of(key), read)
    }

    pub fn set<T: DeserializeOwned>(&mut self, key: &'a str, setting: &mut T) {
        if let Some(value) = self.get(key) {
            *setting = value;
        }
    }

    pub fn table(&mut self, key: &'a str, read: impl FnOnce(&mut Table)) {
        self.known.push(key);
        match self.entries.get(key).map(|item| item.as_table_like()) {
            None => {}
            Some(Some(entries)) => Table::read(entries, self.span_of(key), self.problems, read),
            Some(None) => {
                let error = Diagnostic::error(
                    DiagnosticCode::InvalidValue,
                    format!("`{key}` must be a table"),
                );
                self.report(key, error.help("write a header for each, such as `[targets.codex]`"));
            }
        }
    }

    /// Reads every `[key.NAME]`.
    pub fn each(&mut self, key: &'a str, mut read: impl FnMut(&str, &mut Table)) {
        self.table(key, |outer| {
            for (name, _) in outer.entries.iter() {
                outer.table(name, |inner| read(name, inner));
            }
        });
    }

    /// The value, or `None` once its error is recorded at this table's name.
    pub fn check<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        self.problems.check(self.span.clone(), result)
    }

    pub fn report(&mut self, key: &str, diagnostic: Diagnostic) {
        self.problems.add(self.span_of(key), diagnostic);
    }

    fn span_of(&self, key: &str) -> Option<Range<usize>> {
        self.entries.key(key).and_then(toml_edit::Key::span).or(self.span.clone())
    }
}
