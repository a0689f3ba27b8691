//! Executes the commands of one journey in a sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::product_strings::PRODUCT_STRINGS;
use crate::sandbox::{Run, Sandbox};
use crate::script::Script;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata");

/// Returns the location, cause and latest output of the first command that fails.
pub fn run_script(script: &Script) -> Result<(), String> {
    let mut interpreter = Interpreter::new(script);
    for (index, line) in script.commands.lines().enumerate() {
        interpreter.execute_line(line).map_err(|reason| {
            let Run { stdout, stderr, .. } = &interpreter.last_run;
            let location = format!("{}:{}", script.path, index + 1);
            format!("{location}: {line}\n{reason}\n[stdout]\n{stdout}[stderr]\n{stderr}")
        })?;
    }
    Ok(())
}

struct Interpreter {
    sandbox: Sandbox,
    working_directory: PathBuf,
    environment: BTreeMap<String, String>,
    stdin: Option<PathBuf>,
    last_run: Run,
    snapshot: BTreeMap<PathBuf, (Vec<u8>, SystemTime)>,
    /// The script's text outside negated assertions, and all output so far.
    known_text: String,
}

impl Interpreter {
    fn new(script: &Script) -> Self {
        let sandbox = Sandbox::new();
        script.files.iter().for_each(|(path, content)| sandbox.write(path, content));
        Self {
            working_directory: sandbox.root(),
            sandbox,
            environment: BTreeMap::new(),
            stdin: None,
            last_run: Run::default(),
            snapshot: BTreeMap::new(),
            known_text: script.collect_positive_text(),
        }
    }

    fn execute_line(&mut self, line: &str) -> Fallible {
        let words = shlex::split(line).ok_or("unterminated quote")?;
        let words: Vec<_> = words.iter().map(|word| self.expand_word(word)).collect();
        match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            ["exit", status, command @ ..] => {
                self.run_program(command, |actual| actual == status.parse().ok())
            }
            ["!", command @ ..] if is_program(command) => {
                self.run_program(command, |actual| actual != Some(0))
            }
            command if is_program(command) => self.run_program(command, |actual| actual == Some(0)),
            ["!", stream @ ("stdout" | "stderr"), text] => {
                self.assert_condition(&[stream, text], false)?;
                self.reject_vacuous_negation(text)
            }
            ["!", check @ ..] => self.assert_condition(check, false),
            words if self.execute_action(words)? => Ok(()),
            check => self.assert_condition(check, true),
        }
    }

    /// Fails if nothing could print `pattern`, so that asserting its absence tests nothing.
    fn reject_vacuous_negation(&self, pattern: &str) -> Fallible {
        let is_project_path = || {
            let mut paths = self.sandbox.read_files("").into_keys();
            paths.any(|path| matches_pattern(pattern, &path.to_string_lossy().replace('\\', "/")))
        };
        // The terminal library emits the escape character.
        let is_printable = pattern == "\x1b"
            || matches_pattern(pattern, &self.known_text)
            || is_project_path()
            || matches_pattern(pattern, &PRODUCT_STRINGS);
        if is_printable {
            return Ok(());
        }
        Err("this assertion cannot fail: its text occurs nowhere in the script, earlier output, \
             project paths or product strings; use the current wording or a diagnostic code"
            .into())
    }

    fn expand_word(&self, word: &str) -> String {
        let (root, home) = (self.sandbox.root(), self.sandbox.home());
        let (root, home) = (root.to_str().unwrap(), home.to_str().unwrap());
        let escapes = [
            (r"\\", "\0"),
            (r"\n", "\n"),
            (r"\r", "\r"),
            (r"\t", "\t"),
            (r"\e", "\x1b"),
            ("\0", r"\"),
        ];
        let variables = [("$ROOT", root), ("$HOME", home), ("$TESTDATA", TESTDATA)];
        escapes
            .iter()
            .chain(&variables)
            .fold(word.into(), |word, (from, to)| word.replace(from, to))
    }

    fn run_program(
        &mut self,
        words: &[&str],
        is_expected_status: impl Fn(Option<i32>) -> bool,
    ) -> Fallible {
        let mut command = self.sandbox.build_command(words[0]);
        command.args(&words[1..]).current_dir(&self.working_directory).envs(&self.environment);
        if let Some(path) = self.stdin.take() {
            command.stdin(fs::File::open(path)?);
        }
        self.last_run = command.output()?.into();
        self.known_text.extend([self.last_run.stdout.as_str(), &self.last_run.stderr]);
        let is_accepted = is_expected_status(self.last_run.status)
            && !self.last_run.stderr.contains("panicked at");
        if is_accepted { Ok(()) } else { Err(format!("status {:?}", self.last_run.status).into()) }
    }

    /// Executes `words` if they are a file or environment command, and returns whether they are.
    fn execute_action(&mut self, words: &[&str]) -> Fallible<bool> {
        let resolve_path = |path: &str| self.working_directory.join(path);
        let write = |path: &str, text: String| self.sandbox.write(resolve_path(path), text);
        match *words {
            ["write", file, text] => write(file, format!("{text}\n")),
            ["append", file, text] => write(file, format!("{}{text}\n", self.read_text(file)?)),
            ["replace", file, old, new] => {
                self.assert_condition(&["contains", file, old], true)?;
                write(file, self.read_text(file)?.replace(old, new));
            }
            ["cp", from, to] if resolve_path(from).is_dir() => {
                let files = self.sandbox.read_files(resolve_path(from));
                files.iter().for_each(|(path, bytes)| {
                    self.sandbox.write(resolve_path(to).join(path), bytes)
                });
            }
            ["cp", from, to] => self.sandbox.write(resolve_path(to), self.read_bytes(from)?),
            ["mv", from, to] => {
                fs::rename(resolve_path(from), create_parent_directory(resolve_path(to))?)?
            }
            ["rm", ref paths @ ..] => {
                paths.iter().try_for_each(|path| remove_path(&resolve_path(path)))?
            }
            ["mkdir", path] => fs::create_dir_all(resolve_path(path))?,
            #[cfg(unix)]
            ["chmod", mode, path] => {
                let mode = u32::from_str_radix(mode, 8)?;
                fs::set_permissions(
                    resolve_path(path),
                    std::os::unix::fs::PermissionsExt::from_mode(mode),
                )?;
            }
            #[cfg(unix)]
            ["symlink", link, target] => {
                std::os::unix::fs::symlink(target, create_parent_directory(resolve_path(link))?)?
            }
            ["cd", directory] => self.working_directory = resolve_path(directory),
            ["stdin", file] => self.stdin = Some(resolve_path(file)),
            ["env", setting] => {
                let (name, value) = setting.split_once('=').ok_or("expected NAME=VALUE")?;
                self.environment.insert(name.into(), value.into());
            }
            ["snapshot"] => self.snapshot = self.snapshot_files(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn assert_condition(&self, words: &[&str], expected: bool) -> Fallible {
        let read_metadata = |path: &str| self.working_directory.join(path).symlink_metadata();
        let mut detail = String::new();
        let actual = match *words {
            [stream @ ("stdout" | "stderr"), text] => {
                matches_pattern(text, &self.read_text(stream)?)
            }
            ["contains", file, text] => {
                matches_pattern(text, self.read_into_detail(file, &mut detail)?)
            }
            ["count", count, file, text] => {
                self.read_into_detail(file, &mut detail)?.matches(text).count()
                    == count.parse::<usize>()?
            }
            ["equals", file, text] => self.read_into_detail(file, &mut detail)? == text,
            ["cmp", file, other] => {
                detail = String::from_utf8_lossy(&self.read_bytes(file)?).into();
                self.read_bytes(file)? == self.read_bytes(other)?
            }
            ["json", file, pointer, value] => {
                let document: serde_json::Value =
                    serde_json::from_str(self.read_into_detail(file, &mut detail)?)?;
                document.pointer(pointer) == Some(&serde_json::from_str(value)?)
            }
            ["exists", ref paths @ ..] => {
                let mismatch = paths.iter().find(|path| read_metadata(path).is_ok() != expected);
                detail = mismatch.map(ToString::to_string).unwrap_or_default();
                mismatch.is_none() == expected
            }
            ["is-symlink", path] => read_metadata(path)?.is_symlink(),
            #[cfg(unix)]
            ["executable", file] => {
                std::os::unix::fs::MetadataExt::mode(&read_metadata(file)?) & 0o100 != 0
            }
            ["unchanged"] => {
                let (before, after) = (&self.snapshot, &self.snapshot_files());
                let changed = before
                    .keys()
                    .chain(after.keys())
                    .find(|path| before.get(*path) != after.get(*path));
                detail = format!("{changed:?}");
                changed.is_none()
            }
            _ => return Err("unknown command".into()),
        };
        if actual == expected { Ok(()) } else { Err(format!("assertion failed:\n{detail}").into()) }
    }

    fn read_bytes(&self, file: &str) -> Fallible<Vec<u8>> {
        Ok(match file {
            "stdout" => self.last_run.stdout.clone().into(),
            "stderr" => self.last_run.stderr.clone().into(),
            _ => fs::read(self.working_directory.join(file))?,
        })
    }

    fn read_text(&self, file: &str) -> Fallible<String> {
        Ok(String::from_utf8_lossy(&self.read_bytes(file)?).into())
    }

    /// Reads `file` into `detail`, which a failure prints.
    fn read_into_detail<'a>(&self, file: &str, detail: &'a mut String) -> Fallible<&'a str> {
        *detail = self.read_text(file)?;
        Ok(detail)
    }

    fn snapshot_files(&self) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
        let read_mtime =
            |path: &Path| self.sandbox.path(path).metadata().unwrap().modified().unwrap();
        let files = self.sandbox.read_files("").into_iter();
        files.map(|(path, bytes)| (path.clone(), (bytes, read_mtime(&path)))).collect()
    }
}

fn is_program(words: &[&str]) -> bool {
    matches!(words, ["ruleform" | "git", ..])
}

fn matches_pattern(pattern: &str, text: &str) -> bool {
    let has_parts = |line: &str| {
        pattern.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    text.contains(pattern) || text.lines().any(has_parts)
}

fn create_parent_directory(path: PathBuf) -> Fallible<PathBuf> {
    fs::create_dir_all(path.parent().ok_or("no parent")?)?;
    Ok(path)
}

fn remove_path(path: &Path) -> std::io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
