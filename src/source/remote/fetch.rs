//! Fetches one commit of a git source into a scratch repository, and takes its source files.

use std::time::Duration;

use camino::Utf8Path;

use super::{LANGUAGES, Pack, cache, unavailable};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::CONFIG;
use crate::base::{limits, text};
use crate::source::{Tree, layer};
use crate::system::git::{Git, GitError};

const TIMEOUT: Duration = Duration::from_secs(120);
const TOKEN_HOSTS: &str = "RULEFORM_TOKEN_HOSTS";
/// Carries the token to [`HELPER`], so that it is on no command line.
const TOKEN: &str = "RULEFORM_GIT_TOKEN";
const HELPER: &str =
    r#"!f() { printf 'username=x-access-token\npassword=%s\n' "$RULEFORM_GIT_TOKEN"; }; f"#;

/// A secret, and the one scheme, host and port that may ask for it.
struct Token {
    site: String,
    secret: String,
}

/// The commit and its files: those of `pinned`, or else of the newest that the config names.
pub(super) fn fetch(pack: &Pack, pinned: Option<&str>) -> Result<(String, Tree), Diagnostic> {
    if pack.options.offline {
        let state = if pinned.is_some() { "its pin is not cached" } else { "it has no pin yet" };
        let error = unavailable(pack.name, &format!("{state}, and this run is offline"));
        return Err(error.help("run `ruleform pull` once with a network"));
    }
    let token = token(pack)?;
    if let Some(progress) = pack.options.progress {
        progress(&format!("Fetching source `{}` from {}", pack.name, pack.remote.redact_url()));
    }
    let cache = cache::folder(pack.project.root());
    let scratch = cache.and_then(tempfile::tempdir_in);
    let scratch = scratch.map_err(|error| cache::unwritable(pack.name, &error))?;
    let git = Git::scratch(scratch.path().to_string_lossy().into_owned());
    let folders: Vec<_> = pack.paths.iter().map(String::as_str).chain([LANGUAGES]).collect();
    let fetched = download(&git, pack, pinned.unwrap_or(&pack.remote.reference), token.as_ref());
    let commit = fetched.map_err(|error| {
        let mut reason = error.to_string().replace(&pack.remote.url, &pack.remote.redact_url());
        if let Some(token) = &token {
            reason = reason.replace(&token.secret, "***");
        }
        let help = "check its `url`, its `branch` or `rev`, and your access to it";
        unavailable(pack.name, &text::collapse_whitespace(&reason)).help(help)
    })?;
    let tree =
        Tree::at_revision(&git, &commit).map_err(|e| unavailable(pack.name, &e.to_string()))?;
    Ok((commit, source_files(&tree.named(pack.name), &folders, pack.name)?))
}

fn download(
    git: &Git,
    pack: &Pack,
    expected: &str,
    token: Option<&Token>,
) -> Result<String, GitError> {
    git.run(&["init", "--quiet", "--bare", "--template="])?;
    let url = &pack.remote.url;
    let is_folder = !url.contains(':') && Utf8Path::new(url).is_relative();
    let url = if is_folder { pack.project.root().join(url).into_string() } else { url.clone() };
    let helper = token.map(|token| format!("credential.{}.helper={HELPER}", token.site));
    let fetch = |options: &[&str], refspecs: &[&str]| {
        let mut args = vec!["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=30"];
        args.extend(["-c", "maintenance.auto=false"]);
        // The empty helper drops the user's own, which would store the token.
        args.extend(helper.iter().flat_map(|helper| ["-c", "credential.helper=", "-c", helper]));
        args.extend([&["fetch", "--quiet"], options, &["--", &url], refspecs].concat());
        let call = git.call(&args).timeout(TIMEOUT).env(TOKEN, token.map(|t| t.secret.as_str()));
        let call = call.env("GIT_ALLOW_PROTOCOL", Some("file:git:http:https:ssh"));
        call.env("GIT_TERMINAL_PROMPT", Some("0")).run()
    };
    let is_commit = expected.bytes().all(|byte| byte.is_ascii_hexdigit());
    match fetch(&["--depth=1", "--no-tags"], &[expected]) {
        Ok(_) => git.resolve_commit("FETCH_HEAD"),
        // A short hash needs the history, as does a server that gives no single commits.
        Err(GitError::Failed { stderr, .. }) if is_commit || stderr.contains("shallow") => {
            fetch(&[], &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
            git.resolve_commit(expected)
        }
        Err(error) => Err(error),
    }
}

/// The config's author chooses both the variable and the host, so the user must list the host.
fn token(pack: &Pack) -> Result<Option<Token>, Diagnostic> {
    let Some(variable) = &pack.remote.token_env else { return Ok(None) };
    let refuse = |reason: String, help: String| {
        let message = format!("${variable} is not sent to source `{}`: {reason}", pack.name);
        Diagnostic::error(DiagnosticCode::TokenRefused, message)
            .at(Location::file(CONFIG))
            .help(help)
    };
    let Some((scheme, authority, host)) = site(&pack.remote.url) else {
        let help = "write its `url` as https://HOST/PATH, or remove `token_env`";
        return Err(refuse("a token goes only to a plain HTTPS address".into(), help.into()));
    };
    let is_ours =
        |listed: &String| [host, authority].iter().any(|h| h.eq_ignore_ascii_case(listed));
    if !pack.options.token_hosts.iter().any(is_ours) {
        let help = format!("if you trust {host} with it, set {TOKEN_HOSTS}={host}");
        return Err(refuse(format!("{TOKEN_HOSTS} does not list {host}"), help));
    }
    let secret = pack.options.variable.and_then(|look_up| look_up(variable)).unwrap_or_default();
    match secret.trim() {
        "" => Err(refuse("it is not set".into(), format!("set {variable} to an access token"))),
        secret => {
            Ok(Some(Token { site: format!("{scheme}://{authority}"), secret: secret.into() }))
        }
    }
}

/// The scheme, the host with its port, and the host, where no URL parser could read another.
/// Plain HTTP counts only on this machine.
fn site(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
    let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        && port.bytes().all(|byte| byte.is_ascii_digit());
    let is_private =
        scheme == "https" || (scheme == "http" && ["localhost", "127.0.0.1"].contains(&host));
    (is_plain && is_private).then_some((scheme, authority, host))
}

/// The files in `directories` that can be sources, in memory.
fn source_files(repository: &Tree, folders: &[&str], name: &str) -> Result<Tree, Diagnostic> {
    let (mut files, mut size) = (Tree::default(), 0);
    for directory in folders {
        let listing = repository.list(directory, &|_| false);
        if let Some(problem) = listing.problems.into_iter().next() {
            return Err(problem);
        }
        for listed in
            listing.files.into_iter().filter(|file| layer::could_be_source(file.path.as_str()))
        {
            let file = repository.read(&listed)?;
            size += file.bytes.len() + listed.path.as_str().len();
            if size > limits::STORED_FILE_BYTES {
                let error = unavailable(name, "its files are larger than the limit of 256 MiB");
                return Err(error.help("narrow its `paths`"));
            }
            files.held.insert(listed.path, file);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::site;

    #[test]
    fn a_token_needs_an_address_with_one_reading() {
        assert_eq!(site("https://a.test:8443/x.git"), Some(("https", "a.test:8443", "a.test")));
        for url in ["https://a.test@b.test/x", "https://a.test:x@b.test/", "https://a.test#.b.test"]
        {
            assert_eq!(site(url), None, "{url}");
        }
        assert_eq!([site("http://a.test/x"), site("git@a.test:x")], [None, None]);
    }
}
