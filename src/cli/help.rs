//! The command definition, with the commands of `--help` in groups.

use std::fmt::Write;

use clap::CommandFactory;

use super::{Cli, Command};

pub fn build_command() -> clap::Command {
    let command = Cli::command().arg_required_else_help(true);
    let (header, literal) =
        (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut list = String::new();
    let mut current_group = "";
    for (group, subcommand) in list_grouped_commands(&command) {
        if std::mem::replace(&mut current_group, group) != group {
            let _ = writeln!(list, "\n{header}{group}:{header:#}");
        }
        let about = subcommand.get_about().unwrap_or_default();
        let _ = writeln!(list, "  {literal}{:<12}{literal:#}{about}", subcommand.get_name());
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{header}Options:{header:#}\n{{options}}\n\n\
         Start with `ruleform init` or `ruleform import`, then `ruleform plan`."
    ))
}

/// Returns the commands that `--help` lists, each with its group.
pub fn list_grouped_commands(
    command: &clap::Command,
) -> impl Iterator<Item = (&'static str, &clap::Command)> {
    let commands = Command::GROUPS.iter().copied().zip(command.get_subcommands());
    commands.filter(|(_, subcommand)| !subcommand.is_hide_set())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_a_short_summary_and_examples_that_parse() {
        build_command().debug_assert();
        for (_, subcommand) in list_grouped_commands(&build_command()) {
            let name = subcommand.get_name();
            let about = subcommand.get_about().unwrap().to_string();
            assert!(about.len() <= 66, "the summary of `{name}` exceeds 80 columns");
            let help = subcommand.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> =
                help.lines().filter(|line| line.starts_with("  ruleform ")).collect();
            assert!(!examples.is_empty(), "`{name}` has no example");
            for example in examples {
                let words = shlex::split(example.split(['>', '|']).next().unwrap()).unwrap();
                build_command().try_get_matches_from(words).unwrap();
            }
        }
    }
}
