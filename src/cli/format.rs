//! The `--format` and `--json` flags of every command whose report has no findings.

use clap::{ArgMatches, Args, ValueEnum};

/// Any `F` must have `Text` and `Json`.
#[derive(Args, Clone, Copy)]
pub struct FormatFlags<F: ValueEnum + Copy + Send + Sync + 'static = Format> {
    /// The output format
    #[arg(long, value_enum, default_value = "text", default_value_if("json", "true", "json"))]
    format: F,
    /// Short for `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

#[derive(ValueEnum, Clone, Copy)]
pub enum WithMarkdown {
    Text,
    Json,
    Markdown,
}

impl<F: ValueEnum + Copy + Send + Sync + 'static> FormatFlags<F> {
    pub fn get(&self) -> F {
        self.format
    }
}

/// Whether the subcommand's `--format` is `json`, which also applies to its errors.
pub fn is_json_requested(matches: &ArgMatches) -> bool {
    match matches.subcommand() {
        Some((_, subcommand_matches)) => is_json_requested(subcommand_matches),
        None => matches
            .try_get_raw("format")
            .ok()
            .flatten()
            .is_some_and(|mut raw| raw.any(|format| format == "json")),
    }
}
