//! The docs that are generated from the code, and tests that they are current.
//! `UPDATE_DOCS=1 cargo test generated` rewrites them.

use std::path::Path;
use std::{env, fs};

use camino::Utf8Path;
use clap::{Arg, Command};
use schemars::consts::meta_schemas;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::help;
use crate::analysis::inspect;
use crate::analysis::inspect::Inspected;
use crate::analysis::review::Review;
use crate::base::diagnostic::DiagnosticCode;
use crate::project::Project;
use crate::report::findings::ReportJson;
use crate::report::{Text, Versioned};
use crate::target::Target;
use crate::{report, source};

#[track_caller]
fn assert_file_is_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, expected).unwrap();
    }
    let actual = fs::read_to_string(&file).unwrap_or_default().replace("\r\n", "\n");
    assert!(actual == expected, "{path} is stale: run `UPDATE_DOCS=1 cargo test generated`");
}

#[test]
fn the_command_reference_is_current() {
    let root = help::build_command();
    let mut page = String::from(
        "# Commands\n\n<!-- Generated from src/cli/ by `UPDATE_DOCS=1 cargo test generated`. -->\n\n\
         [The command line](cli.md) covers exit statuses, output formats and variables. \
         Every command takes these options:\n",
    );
    page += &format_options(&root);
    let mut current = "";
    for (group, command) in help::list_grouped_commands(&root) {
        if std::mem::replace(&mut current, group) != group {
            page += &format!("\n## {group}\n");
        }
        page += &format_command("ruleform", command);
    }
    assert_file_is_current("docs/commands.md", &page);
}

#[test]
fn the_diagnostic_reference_is_current() {
    let mut page = String::from(
        "# Diagnostic codes\n\n<!-- Generated from `DiagnosticCode` by `UPDATE_DOCS=1 cargo test generated`. -->\n\n\
         Every error, warning and finding has one of these codes, in text and in JSON. Codes are stable; \
         messages are not.\n\n| Code | Meaning |\n|---|---|\n",
    );
    for (code, summary) in DiagnosticCode::SUMMARIES {
        page += &format!("| `{}` | {summary} |\n", code.as_str());
    }
    assert_file_is_current("docs/diagnostics.md", &page);
}

fn format_command(parent: &str, command: &Command) -> String {
    let name = format!("{parent} {}", command.get_name());
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let mut text = format!("\n### `{name}`\n\n{}.", about.trim_end_matches('.'));
    text.extend(command.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")));
    text += &format!("\n{}", format_options(command));
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let examples: Vec<_> =
        help.lines().filter(|line| line.starts_with("  ruleform ")).map(str::trim).collect();
    if !examples.is_empty() {
        text += &format!("\n```sh\n{}\n```\n", examples.join("\n"));
    }
    text.extend(command.get_subcommands().map(|subcommand| format_command(&name, subcommand)));
    text
}

fn format_options(command: &Command) -> String {
    let rows: String =
        command.get_arguments().filter(|arg| !arg.is_hide_set()).map(format_option).collect();
    if rows.is_empty() { rows } else { format!("\n| Option | Meaning |\n|---|---|\n{rows}") }
}

fn format_option(arg: &Arg) -> String {
    let names = [
        arg.get_short().map(|short| format!("-{short}")),
        arg.get_long().map(|long| format!("--{long}")),
    ];
    let mut usage = names.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let mut description = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        usage += &format!(" {}", arg.get_value_names().unwrap()[0]);
        let values = arg.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !values.is_empty() {
            description += &format!(": {}", values.join(", "));
        }
        description.extend(
            arg.get_default_values()
                .iter()
                .map(|value| format!(" (default `{}`)", value.display())),
        );
    }
    format!("| `{}` | {} |\n", usage.trim(), description.replace('|', r"\|"))
}

#[test]
fn the_plan_in_the_readme_is_current() {
    let root = Utf8Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Project::open(&root.join("testdata/example"), Default::default());
    let plan = project.plan(&project.load().unwrap(), &Default::default()).unwrap();
    let mut text = Text::new(false, 100, false);
    report::plan::write(&mut text, &plan);
    let readme = fs::read_to_string(root.join("README.md")).unwrap().replace("\r\n", "\n");
    let (before, rest) = readme.split_once("```text\n").unwrap();
    let (_, after) = rest.split_once("```\n").unwrap();
    assert_file_is_current("README.md", &format!("{before}```text\n{}```\n{after}", text.finish()));
}

#[test]
fn the_schemas_are_current() {
    type Inspection<A> = Versioned<ReportJson<'static, Inspected<A>>>;
    let inspections = |generator: &mut SchemaGenerator| {
        vec![
            generator.subschema_for::<Inspection<inspect::Scan>>(),
            generator.subschema_for::<Inspection<inspect::Resolution>>(),
            generator.subschema_for::<Inspection<inspect::Reach>>(),
            generator.subschema_for::<Inspection<inspect::Contents>>(),
            generator.subschema_for::<Inspection<inspect::Comparison>>(),
            generator.subschema_for::<Inspection<inspect::Impact>>(),
            generator.subschema_for::<Inspection<inspect::Coverage>>(),
            generator.subschema_for::<Inspection<inspect::Budget>>(),
            generator.subschema_for::<Inspection<()>>(),
        ]
    };
    let mut generator = create_output_generator();
    let any_inspection =
        json!({ "anyOf": inspections(&mut generator), "$defs": generator.definitions() });
    for (name, schema) in [
        ("config", source::schema::config()),
        ("frontmatter", source::schema::frontmatter()),
        ("descriptor", schemars::schema_for!(Target).to_value()),
        (
            "snapshot",
            create_output_generator().into_root_schema_for::<inspect::Snapshot>().to_value(),
        ),
        ("inspect", any_inspection),
        ("evidence", generate_report_schema::<report::propose::EvidenceJson>()),
        ("failure", generate_report_schema::<report::diagnostics::Failure>()),
        ("guidelines", generate_report_schema::<report::layers::GuidelinesJson>()),
        ("history", generate_report_schema::<report::history::HistoryJson>()),
        ("import", generate_report_schema::<report::import::ImportJson>()),
        ("plan", generate_report_schema::<report::inspect::ReviewedPlan>()),
        ("prompt", generate_report_schema::<source::Prompt>()),
        ("propose", generate_report_schema::<report::propose::ProposalsJson>()),
        ("pull", generate_report_schema::<report::layers::PullJson>()),
        ("review", generate_report_schema::<ReportJson<Review>>()),
        ("status", generate_report_schema::<report::status::StatusJson>()),
        ("targets", generate_report_schema::<report::targets::TargetsReport>()),
        ("version", generate_report_schema::<super::version::VersionReport>()),
        ("which", generate_report_schema::<report::which::WhichJson>()),
    ] {
        let mut titled = json!({ "$schema": meta_schemas::DRAFT2020_12, "title": "" });
        titled.as_object_mut().unwrap().extend(schema.as_object().unwrap().clone());
        titled["title"] = format!("ruleform {name}").into();
        assert_file_is_current(&format!("docs/schemas/{name}.json"), &format!("{titled:#}\n"));
    }
}

/// Returns a generator for the serialized form; the default describes the deserialized form.
fn create_output_generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_serialize().into_generator()
}

fn generate_report_schema<T: JsonSchema>() -> Value {
    create_output_generator().into_root_schema_for::<Versioned<T>>().to_value()
}
