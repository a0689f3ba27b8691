//! Runs each `.txt` script under `testdata/journeys/` as a test, in a new project.
//! `cargo test --test journeys WORD` runs those whose path contains the word.
//!
//! A script is commands, then the files that it starts with, each after a `-- path --` line.
//! Words are split as a shell would, and `#` starts a comment. In any word, `\n`, `\r`, `\t`,
//! `\e` and `\\` in single quotes are escapes, and `$ROOT`, `$HOME` and `$TESTDATA` are directories.
//!
//! | Command | Meaning |
//! |---|---|
//! | `ruleform ARGS`, `git ARGS` | Runs it. It must succeed |
//! | `exit N ruleform ARGS` | It must exit with status N |
//! | `! COMMAND` | The program must fail, or the check must not hold |
//! | `stdout TEXT`, `stderr TEXT` | The last program printed this; `…` stands for any part of a line |
//! | `contains FILE TEXT` | As above, for a file |
//! | `count N FILE TEXT` | It contains the text exactly N times |
//! | `equals FILE TEXT`, `cmp FILE FILE` | Its content is exactly that |
//! | `json FILE POINTER JSON` | It has this value at a JSON pointer |
//! | `exists PATH...`, `executable FILE`, `is-symlink PATH` | With `!`, none of them does |
//! | `snapshot`, then `unchanged` | No file was written, created or removed in between |
//! | `write FILE TEXT`, `append FILE TEXT` | Writes the text and a line end |
//! | `replace FILE OLD NEW` | Replaces every occurrence; there must be one |
//! | `cp FROM TO`, `mv FROM TO`, `rm PATH...`, `mkdir PATH` | On files or directories |
//! | `chmod OCTAL PATH`, `symlink LINK TARGET` | Unix only; elsewhere the journey is reported as ignored |
//! | `cd DIRECTORY`, `env NAME=VALUE`, `stdin FILE` | For the programs that follow; `stdin` for one |
//!
//! A `FILE` that is read may be `stdout` or `stderr`.
//!
//! `! stdout TEXT` and `! stderr TEXT` would pass forever once a message is reworded, so `TEXT` must
//! be printable by the product: it must occur in another line of the script, in an earlier command's
//! output, in a path of the project, or in a string of the product. Prefer a diagnostic code.

mod interpreter;
mod product_strings;
#[expect(dead_code, reason = "the `it` tests use the other methods")]
#[path = "../it/sandbox.rs"]
mod sandbox;
mod script;

use std::fs;
use std::process::ExitCode;

use camino::Utf8Path;
use libtest_mimic::{Arguments, Trial};

use self::interpreter::{TESTDATA, run_script};
use self::script::Script;

fn main() -> ExitCode {
    let root = Utf8Path::new(TESTDATA).join("journeys");
    let mut walk = ignore::WalkBuilder::new(&root);
    let entries = walk.standard_filters(false).sort_by_file_path(Ord::cmp).build();
    let mut trials = Vec::new();
    for entry in entries.map(Result::unwrap) {
        let path = Utf8Path::from_path(entry.path()).unwrap();
        let relative_path = path.strip_prefix(&root).unwrap().as_str().replace('\\', "/");
        let Some(name) = relative_path.strip_suffix(".txt") else { continue };
        let script = Script::parse(path.as_str(), &fs::read_to_string(path).unwrap());
        let is_ignored = cfg!(not(unix)) && script.requires_unix();
        let trial = Trial::test(name, move || Ok(run_script(&script)?));
        trials.push(trial.with_ignored_flag(is_ignored));
    }
    assert!(!trials.is_empty(), "{root} contains no script");
    trials.push(Trial::test("runner/rejects-a-vacuous-negation", || {
        let run = |text| run_script(&Script::parse("inline", text));
        run("ruleform version\n! stderr no-project\n")?;
        let error = run("ruleform version\n! stderr 'a reworded message'\n").unwrap_err();
        assert!(error.contains("cannot fail"), "{error}");
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
