//! The process state that every command needs: directories, output streams and prompts.

use std::cell::{Cell, OnceCell};
use std::env;
use std::io::{self, IsTerminal, Write};

use camino::{Utf8Path, Utf8PathBuf};
use console::Term;
use serde::Serialize;

use super::progress;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::error::{Error, Result};
use crate::base::layout::{CONFIG, ROOT_DIRECTORY};
use crate::report;
use crate::report::Text;
use crate::system::walk::Checkout;

#[derive(clap::Args)]
pub struct GlobalFlags {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    directory: Option<Utf8PathBuf>,
    /// Operate on ~/.stdai/ and the agents' user-level files
    #[arg(long, global = true, conflicts_with = "config", display_order = 100)]
    global: bool,
    /// Show the details that are omitted by default
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
    /// Suppress warnings, and the report of a run that changes files
    #[arg(short, long, global = true, conflicts_with = "verbose", display_order = 100)]
    quiet: bool,
    /// Disable color, as with NO_COLOR
    #[arg(long, global = true, display_order = 100)]
    no_color: bool,
    /// For stdagent compatibility: selects a project by its .stdai/config.toml
    #[arg(long, value_name = "FILE", global = true, hide = true)]
    config: Option<Utf8PathBuf>,
}

pub struct Context {
    flags: GlobalFlags,
    is_json: bool,
    has_printed: Cell<bool>,
    requested_directory: OnceCell<Utf8PathBuf>,
    is_verbose_by_default: Cell<bool>,
}

/// What [`Context::confirm`] does without a terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NonInteractive {
    Proceed,
    /// Fail, so that the command requires `--yes`.
    Refuse,
}

impl Context {
    pub fn new(flags: GlobalFlags, is_json: bool) -> Self {
        let is_verbose_by_default = Cell::new(false);
        Self {
            flags,
            is_json,
            has_printed: Cell::new(false),
            requested_directory: OnceCell::new(),
            is_verbose_by_default,
        }
    }

    /// Changes the working directory to `-C`, so that path arguments are relative to it.
    pub fn enter_directory(&self) -> Result<()> {
        let Some(directory) = &self.flags.directory else { return Ok(()) };
        let absolute = camino::absolute_utf8(directory)?;
        self.requested_directory.get_or_init(|| absolute);
        env::set_current_dir(directory).map_err(|error| {
            Diagnostic::error(
                DiagnosticCode::NoSuchFolder,
                format!("cannot change to directory {directory}: {error}"),
            )
            .help("pass an existing directory to `-C`")
            .into()
        })
    }

    /// The `-C` argument as an absolute path, with symlinks unresolved.
    pub fn requested_directory(&self) -> Option<&Utf8Path> {
        self.requested_directory.get().map(Utf8PathBuf::as_path)
    }

    pub fn get_working_directory(&self) -> Result<Utf8PathBuf> {
        Ok(env::current_dir()?.try_into().map_err(camino::FromPathBufError::into_io_error)?)
    }

    /// Returns the nearest directory in the repository that contains `.stdai/`.
    pub fn find_project_root(&self) -> Result<Utf8PathBuf> {
        if self.flags.global {
            let home = find_home_directory()?;
            let error = Diagnostic::error(DiagnosticCode::NoProject, "there is no ~/.stdai/");
            let error = error.help("run `ruleform init --global`");
            return if home.join(ROOT_DIRECTORY).is_dir() { Ok(home) } else { Err(error.into()) };
        }
        let root = self.find_root()?;
        // A sparse checkout may omit the whole directory.
        let is_omitted =
            || Checkout::new(&root, &Default::default()).is_outside_sparse_checkout(ROOT_DIRECTORY);
        if (root.join(ROOT_DIRECTORY).is_dir() || is_omitted()?) && !is_home(&root) {
            return Ok(root);
        }
        Err(Diagnostic::error(
            DiagnosticCode::NoProject,
            "there is no .stdai/ project in this directory or any parent",
        )
        .help("run `ruleform import` to start from existing agent files, or `ruleform init`")
        .into())
    }

    /// For commands that need no `.stdai/`: returns the project root, else the repository root,
    /// else the working directory.
    pub fn find_root(&self) -> Result<Utf8PathBuf> {
        if self.flags.global {
            let error =
                Diagnostic::error(DiagnosticCode::ProjectOnly, "this command has no `--global`");
            return Err(error.help("run it in a project, without that flag").into());
        }
        let from_environment = || env::var("STDAI_CONFIG").ok().filter(|path| !path.is_empty());
        if let Some(config) =
            self.flags.config.clone().or_else(|| from_environment().map(Into::into))
        {
            return self.find_root_from_config(&config);
        }
        let start = self.get_working_directory()?;
        // `~/.stdai/` contains user-level sources, and is not a project.
        let mut directories = start.ancestors().take_while(|directory| !is_home(directory));
        let root = directories.find(|directory| {
            directory.join(ROOT_DIRECTORY).is_dir() || directory.join(".git").exists()
        });
        Ok(root.unwrap_or(&start).to_owned())
    }

    /// Returns the directory in which `init` creates a project.
    pub fn get_new_project_root(&self) -> Result<Utf8PathBuf> {
        if self.flags.global {
            return find_home_directory();
        }
        let directory = self.get_working_directory()?;
        if is_home(&directory) {
            let error = Diagnostic::error(
                DiagnosticCode::NoProject,
                "the home directory cannot be a project",
            );
            return Err(error
                .help("run this in a project directory, or add `--global` for user-level files")
                .into());
        }
        Ok(directory)
    }

    fn find_root_from_config(&self, config: &Utf8Path) -> Result<Utf8PathBuf> {
        let path = self.get_working_directory()?.join(config);
        match path.ancestors().nth(2) {
            Some(root) if path.ends_with(CONFIG) && path.is_file() => Ok(root.to_owned()),
            _ => Err(Diagnostic::error(
                DiagnosticCode::NoProject,
                format!("{config} is not a project's .stdai/config.toml"),
            )
            .help("select the project directory with `-C DIR`")
            .into()),
        }
    }

    pub fn is_global(&self) -> bool {
        self.flags.global
    }

    pub fn is_verbose(&self) -> bool {
        let by_default = self.is_verbose_by_default.get() || is_env_flag_set("STDAI_VERBOSE");
        self.flags.verbose || (by_default && !self.flags.quiet)
    }

    pub fn default_to_verbose(&self, is_verbose: bool) {
        self.is_verbose_by_default.set(is_verbose);
    }

    pub fn is_quiet(&self) -> bool {
        self.flags.quiet
    }

    /// Prints a human-readable result on stdout.
    pub fn print(&self, write: impl FnOnce(&mut Text)) -> Result<()> {
        let mut text = self.create_text(&Term::stdout(), console::colors_enabled());
        write(&mut text);
        let mut text = text.finish();
        // Without the flag, a suggested `undo` would act on the project in the working directory.
        if self.flags.global && text.contains("`ruleform ") {
            text += "Add `--global` to any command named above.\n";
        }
        self.print_raw(text)
    }

    /// Prints a result as JSON, with `schemaVersion` added.
    pub fn print_json(&self, report: &impl Serialize) -> Result<()> {
        self.print_raw(report::format_report_json(report))
    }

    /// Prints a document that is already escaped for its format.
    pub fn print_raw(&self, document: impl AsRef<[u8]>) -> Result<()> {
        self.has_printed.set(true);
        progress::pause();
        let mut stdout = io::stdout().lock();
        match stdout.write_all(document.as_ref()).and_then(|()| stdout.flush()) {
            // The reader closed the pipe. The command still completes and returns its real status.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => Ok(result?),
        }
    }

    /// Prints a status message on stderr.
    pub fn print_stderr(&self, write: impl FnOnce(&mut Text)) {
        let mut text = self.create_text(&Term::stderr(), console::colors_enabled_stderr());
        write(&mut text);
        let _line = progress::clear_line();
        // A failed write to stderr cannot be reported.
        let _ = io::stderr().write_all(text.finish().as_bytes());
    }

    /// Prints diagnostics on stderr; with `--quiet`, only the errors.
    pub fn print_diagnostics(&self, diagnostics: &[Diagnostic]) {
        let shown =
            diagnostics.iter().filter(|diagnostic| diagnostic.is_error() || !self.is_quiet());
        self.print_stderr(|text| report::diagnostics::write(text, shown));
    }

    /// Prints `error` on stderr, and as JSON on stdout if JSON was requested and none was printed.
    pub fn print_error(&self, error: Error) {
        let diagnostics = match error {
            Error::Invalid(all) | Error::Refused(all) | Error::Incomplete(all) => all,
            Error::Io(error) => vec![Diagnostic::error(DiagnosticCode::Io, error.to_string())],
        };
        self.print_diagnostics(&diagnostics);
        if self.is_json && !self.has_printed.get() {
            let _ = self.print_json(&report::diagnostics::Failure::new(&diagnostics));
        }
    }

    /// Whether stdin and stderr are terminals, so that [`Self::confirm`] can prompt.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Asks `question` on the terminal. Declining is an error with exit status 1.
    pub fn confirm(&self, question: &str, non_interactive: NonInteractive) -> Result<()> {
        if !self.is_interactive() && non_interactive == NonInteractive::Proceed {
            return Ok(());
        }
        if !self.is_interactive() {
            return Err(Diagnostic::error(
                DiagnosticCode::NeedsConfirmation,
                "nothing was changed: there is no terminal to confirm on",
            )
            .help("add `--yes` to proceed")
            .into());
        }
        progress::pause();
        self.print_stderr(|text| text.push(format!("\n{question} [y/N] ")));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Ok(());
        }
        Err(Error::Refused(vec![Diagnostic::new(
            Severity::Info,
            DiagnosticCode::Declined,
            "nothing was changed",
        )]))
    }

    fn create_text(&self, terminal: &Term, has_color: bool) -> Text {
        // A pipe gets whole lines, so that `grep` finds a change with its cause.
        let width = terminal.size_checked().map_or(u16::MAX, |(_, columns)| columns).into();
        Text::new(has_color && !self.flags.no_color, width, self.is_verbose())
    }
}

/// Whether `variable` has any value but an empty one, `0`, `false`, `no` or `off`.
pub fn is_env_flag_set(variable: &str) -> bool {
    let value = env::var_os(variable).unwrap_or_default();
    !["", "0", "false", "no", "off"].iter().any(|disabled| value.eq_ignore_ascii_case(disabled))
}

fn find_home_directory() -> Result<Utf8PathBuf> {
    let home = env::home_dir().and_then(|home| Utf8PathBuf::try_from(home).ok());
    home.filter(|home| home.is_absolute() && home.is_dir()).ok_or_else(|| {
        let error = Diagnostic::error(DiagnosticCode::NoHome, "cannot find the home directory");
        error.help("set HOME to its absolute path").into()
    })
}

pub fn is_home(directory: &Utf8Path) -> bool {
    env::home_dir().is_some_and(|home| home == directory)
}
