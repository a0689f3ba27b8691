//! `ruleform completions` and `ruleform man`, both generated from the command definition.

use clap_complete::Shell;
use clap_mangen::Man;

use super::{Context, Outcome, help};
use crate::base::error::Result;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(
    visible_alias = "completion",
    after_help = "Example:\n  ruleform completions bash > ~/.local/share/bash-completion/completions/ruleform"
)]
pub struct Completions {
    /// The shell to complete in
    shell: Shell,
}

/// Print the man page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform man | man -l -")]
pub struct Manual {}

impl Completions {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut help::build_command(), "ruleform", &mut script);
        context.print_raw(script)?;
        Ok(Outcome::Success)
    }
}

impl Manual {
    /// Prints one page that documents every command.
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let command = help::build_command();
        let root_page = Man::new(command.clone());
        let mut page = Vec::new();
        root_page.render_title(&mut page)?;
        root_page.render_name_section(&mut page)?;
        root_page.render_synopsis_section(&mut page)?;
        root_page.render_options_section(&mut page)?;
        for (_, subcommand) in help::list_grouped_commands(&command) {
            let name = format!("ruleform {}", subcommand.get_name());
            let man = Man::new(subcommand.clone().bin_name(&name).disable_help_flag(true));
            let mut sections = Vec::new();
            man.render_synopsis_section(&mut sections)?;
            man.render_description_section(&mut sections)?;
            man.render_options_section(&mut sections)?;
            man.render_extra_section(&mut sections)?;
            page.extend(format!(".SH \"{}\"\n", name.to_uppercase()).bytes());
            for line in String::from_utf8_lossy(&sections).lines() {
                page.extend(
                    if line.starts_with(".SH") { ".PP" } else { line }.bytes().chain(*b"\n"),
                );
            }
        }
        context.print_raw(page)?;
        Ok(Outcome::Success)
    }
}
