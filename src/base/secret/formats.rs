//! Secrets that their own format identifies, whatever their name.

use std::ops::Range;

use memchr::memmem;

use super::values::is_word_byte;
use super::{Secret, values};

/// Prefixes, the minimum length of what follows one, and the kind.
const TOKENS: &[(&str, usize, &str)] = &[
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 30, "a GitHub token"),
    ("glpat- gldt- glrt- glptt-", 20, "a GitLab token"),
    ("sk-ant-", 24, "an Anthropic key"),
    ("sk_live_ rk_live_ sk_test_ rk_test_ whsec_", 20, "a Stripe key"),
    ("xoxb- xoxp- xoxa- xoxc- xoxd- xoxe- xoxr- xoxs- xapp-", 20, "a Slack token"),
    ("AKIA ASIA", 16, "an AWS access key"),
    ("AIza", 35, "a Google API key"),
    ("GOCSPX-", 24, "a Google client secret"),
    ("npm_", 36, "an npm token"),
    ("pypi-", 50, "a PyPI token"),
    ("hf_", 34, "a Hugging Face token"),
    ("sbp_ sb_secret_", 24, "a Supabase key"),
    (
        "sk- sk_ gsk_ xai- pplx- r8_ tvly- fc- ctx7sk- lin_api_ napi_ PMAK- NRAK- dapi",
        28,
        "an API key",
    ),
    ("ntn_ secret_ figd_ sntrys_ sntryu_ dop_v1_ dckr_pat_ shpat_ glsa_ nfp_ ATATT", 24, "a token"),
];
/// The prefixes of tokens that contain dots.
const DOTTED_TOKENS: &[(&str, &str)] =
    &[("SG.", "a SendGrid key"), ("ya29.", "a Google access token"), ("hvs.", "a Vault token")];
/// URLs whose path is the credential.
const WEBHOOKS: [&str; 3] =
    ["hooks.slack.com/services/", "discord.com/api/webhooks/", "mcp.zapier.com/api/mcp/"];

/// Bounds the work for each URL, so that a scan is linear in the length of its text.
const MAX_URL_BYTES: usize = 4096;

/// The token of a known format that `word`, a range of `text`, starts or belongs to.
pub fn match_token(text: &str, word: Range<usize>) -> Option<Secret> {
    let (before, value) = (&text[..word.start], &text[word.clone()]);
    let extend_over = |separator: u8| {
        let rest = text[word.end..].bytes().take_while(|it| is_word_byte(*it) || *it == separator);
        word.start..text[..word.end + rest.count()].trim_end_matches('.').len()
    };
    if value.starts_with("eyJ") && text[word.end..].starts_with(".eyJ") {
        let range = extend_over(b'.');
        let signature = text[range.clone()].split('.').nth(2)?;
        return values::is_plausible_key(signature, 16).then_some(Secret { kind: "a JWT", range });
    }
    // Most long words are identifiers and file names.
    if values::count_character_classes(value) < 2 {
        return None;
    }
    let has_prefix = |(prefixes, min_length, _): &&(&str, usize, &str)| {
        let rest = prefixes.split(' ').find_map(|prefix| value.strip_prefix(prefix));
        // The rest of an AWS key may have no digit.
        let is_aws_key = |rest: &str| {
            prefixes.starts_with("AKIA") && rest.len() == 16 && !values::is_placeholder(rest)
        };
        rest.is_some_and(|rest| values::is_plausible_key(rest, *min_length) || is_aws_key(rest))
    };
    if let Some((.., kind)) = TOKENS.iter().find(has_prefix) {
        return Some(Secret { kind, range: word });
    }
    let dotted = DOTTED_TOKENS.iter().find(|(prefix, _)| before.ends_with(prefix));
    let url = &before[before.floor_char_boundary(before.len().saturating_sub(64))..];
    let url = url.rsplit(char::is_whitespace).next().unwrap_or_default();
    let (kind, range) = match dotted {
        Some((_, kind)) => (*kind, extend_over(b'.')),
        None if WEBHOOKS.iter().any(|it| url.contains(it)) => ("a secret URL", word.clone()),
        None => return None,
    };
    values::is_plausible_key(value, 16).then_some(Secret { kind, range })
}

/// The unnamed key that `word`, a range of `text`, belongs to.
pub fn match_high_entropy(text: &str, word: Range<usize>) -> Option<Secret> {
    let is_base64 = |byte: &u8| is_word_byte(*byte) || b"+/".contains(byte);
    let bytes = text.as_bytes();
    let start = word.start
        - bytes[..word.start].iter().rev().take(64).take_while(|it| is_base64(it)).count();
    let end = word.end + bytes[word.end..].iter().take(4096).take_while(|it| is_base64(it)).count();
    let is_key = |range: &Range<usize>| {
        let value = &text[range.clone()];
        values::count_character_classes(value) == 3
            && values::compute_word_ratio(value) < 0.45
            && values::is_random(value, 24)
    };
    let (before, value, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    // A whole value needs less evidence than a word in a longer one. 40 hex digits are a commit.
    let is_whole_value = before.ends_with(['"', '\'', '=']) && !after.starts_with(['/', '.']);
    let is_whole_key = is_whole_value
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && values::is_random(value, 20)
        && match values::is_hexadecimal(value) {
            true => matches!(value.len(), 32 | 48 | 64),
            false => {
                values::has_scattered_digits(value) || values::count_character_classes(value) == 3
            }
        };
    let is_digest =
        ["sha256-", "sha384-", "sha512-"].iter().any(|it| text[start..].starts_with(it))
            || text[..start].ends_with("base64,");
    let is_file_name = after.strip_prefix('.').is_some_and(|extension| {
        (1..=4).contains(&extension.bytes().take_while(|it| is_word_byte(*it)).count())
    });
    // A run that follows a dot or a colon is the path of a URL.
    let whole_run = (!text[..start].ends_with(['.', ':'])).then_some(start..end);
    let range = whole_run.filter(is_key).or(Some(word).filter(|it| is_whole_key || is_key(it)));
    range
        .filter(|_| !is_digest && !is_file_name)
        .map(|range| Secret { kind: "a random key", range })
}

/// The body of each PEM private key, whether its line ends are literal or escaped.
pub fn find_private_keys(text: &str) -> impl Iterator<Item = Secret> {
    const HEADERS: [&str; 2] = ["-----", " BLOCK-----"];
    memmem::find_iter(text.as_bytes(), "PRIVATE KEY").filter_map(|index| {
        let rest = &text[index + "PRIVATE KEY".len()..];
        let body = HEADERS.iter().find_map(|header| rest.strip_prefix(header))?.trim_start();
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
        let candidate = &body[..body.find("-----").unwrap_or(body.len())];
        let is_key_line = |line: &&str| line.len() >= 40 && values::is_random(line, 40);
        let last_line = candidate.rsplit(|c| !is_base64(c)).find(is_key_line)?;
        let is_closed = body[candidate.len()..].starts_with("-----END");
        let length = match is_closed {
            true => candidate.trim_end().len(),
            false => candidate
                .find(|c: char| !is_base64(c) && !"\r\n\\".contains(c))
                .unwrap_or(candidate.len()),
        };
        let start = text.len() - body.len();
        (length >= last_line.len())
            .then_some(Secret { kind: "a private key", range: start..start + length })
    })
}

/// The passwords in `scheme://user:password@host`, and the keys in `scheme://key@host`.
pub fn find_url_credentials(text: &str) -> impl Iterator<Item = Secret> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(|index| {
        let start = index + "://".len();
        let rest = &text[start..text.floor_char_boundary(start + MAX_URL_BYTES)];
        let url = rest.split(is_url_delimiter).next()?;
        let authority = url.split('/').next()?;
        let user_info = match authority.rsplit_once('@') {
            Some((user_info, _)) => user_info,
            None => find_user_info_with_slash(url, authority)?,
        };
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let end = start + user_info.len();
        // `${USER:-name}` has a colon of its own.
        let is_literal = !password.contains('}') && !values::is_placeholder(password);
        if is_literal && password != user {
            return Some(Secret { kind: "a password in a URL", range: end - password.len()..end });
        }
        let range = start..start + user.len();
        values::is_random(user, 20).then_some(Secret { kind: "a key in a URL", range })
    })
}

/// The `user:password` of `url` if the password has an unescaped slash, which ends `authority` early.
fn find_user_info_with_slash<'a>(url: &'a str, authority: &str) -> Option<&'a str> {
    let (user, port) = authority.split_once(':')?;
    let user_info = url.split_once('@')?.0;
    let is_port = port.bytes().all(|byte| byte.is_ascii_digit())
        || port.eq_ignore_ascii_case("port")
        || port.starts_with(['$', '<', '{', '%', '*', '\\']);
    // `/@scope` is a path segment.
    (!is_port && user.bytes().all(is_word_byte) && !user_info.ends_with('/')).then_some(user_info)
}

/// The passwords in connection strings without a scheme: `user:password@tcp(host)/db` for Go,
/// `user/password@host:1521/service` for Oracle, and `user:password@host:port`.
pub fn find_dsn_passwords(text: &str) -> impl Iterator<Item = Secret> {
    const MAX_PART_BYTES: usize = 256;
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|end| {
        let after = &text[end + 1..text.floor_char_boundary(end + MAX_PART_BYTES)];
        let before = &text[text.floor_char_boundary(end.saturating_sub(MAX_PART_BYTES))..end];
        let word = before.rsplit(is_url_delimiter).next().filter(|word| !word.contains("://"))?;
        let jdbc_suffix = [":thin:", ":oci:"].iter().find_map(|driver| word.split_once(driver));
        let user_info = jdbc_suffix.map_or(word, |(_, user_info)| user_info);
        let (name_and_user, password) = user_info.split_once([':', '/'])?;
        let user = name_and_user.rsplit(['=', '(']).next()?;
        let is_host = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let port = after.trim_start_matches(is_host).strip_prefix(':').unwrap_or_default();
        let port = port.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let has_address = ["tcp(", "tcp6(", "unix(", "(DESCRIPTION", "//"]
            .iter()
            .any(|prefix| after.starts_with(prefix))
            || (port.parse::<u16>().is_ok() && !after.starts_with("sha"));
        let is_secret = (has_address || jdbc_suffix.is_some())
            && !user.is_empty()
            && user.bytes().all(is_word_byte)
            && password != user
            && !password.contains('}')
            && !values::is_placeholder(password);
        let range = end - password.len()..end;
        is_secret.then_some(Secret { kind: "a password in a connection string", range })
    })
}

fn is_url_delimiter(character: char) -> bool {
    character.is_whitespace() || "\"'`".contains(character)
}
