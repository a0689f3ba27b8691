//! Classifies the name of a variable, key, header, flag or query parameter.

use super::values::{is_listed, split_words};

const PASSWORD_WORDS: &str = "pass pwd pw";
/// These also count inside a word, as in `PGPASSWORD`.
const PASSWORD_STEMS: [&str; 3] = ["password", "passwd", "passphrase"];
const CREDENTIAL_WORDS: &str = "pat jwt bearer cookie cookies authorization creds";
const CREDENTIAL_STEMS: [&str; 7] =
    ["token", "secret", "credential", "apikey", "accesskey", "privatekey", "authkey"];
/// Words that contain a credential stem, and have another meaning.
const UNRELATED_STEMS: [&str; 3] = ["tokeniz", "tokenis", "secretar"];
/// Words that make `key` a credential.
const KEY_QUALIFIERS: &str = "api access private license licence master admin signing encryption \
    subscription account service app auth";
const AMBIGUOUS_WORDS: &str = "key keys auth sig signature session sessionid sid salt code hmac";
/// Last words that name a public value, however random it looks.
const IDENTIFIER_WORDS: &str = "id ids uuid guid hash sha digest checksum integrity fingerprint \
    commit rev revision ref branch tag version address path paths file dir directory cwd home \
    project account tenant org organization workspace domain hostname";
/// Last words that describe a credential, and do not hold it.
const METADATA_WORDS: &str = "name env var vars variable type method mode provider url uri \
    endpoint host command cmd helper limit ttl expiry timeout length size count store storage \
    source scope scopes prefix field stdin user username email issuer audience region realm model \
    encoding algorithm";
/// Suffixes that leave the meaning of a name unchanged.
const NEUTRAL_WORDS: &str = "prod production dev development staging stage test local live value \
    primary secondary old new base b";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameClass {
    /// Any literal value is a secret.
    Password,
    /// Any literal value of 8 bytes or more is a secret.
    Credential,
    /// A random value is a secret.
    Ambiguous,
    /// A recovery phrase or a random value is a secret.
    Mnemonic,
    /// Only a known format is a secret.
    Identifier,
    Other,
}

pub fn classify_name(name: &str) -> NameClass {
    let lowercase = name.to_ascii_lowercase();
    let is_alphabetic = |word: &&str| word.starts_with(|c: char| c.is_ascii_alphabetic());
    let mut words: Vec<_> = split_words(name).filter(is_alphabetic).collect();
    while words.pop_if(|word| is_listed(NEUTRAL_WORDS, word)).is_some() {}
    let Some(last) = words.last().map(|word| word.to_ascii_lowercase()) else {
        return NameClass::Other;
    };
    let previous = words.len().checked_sub(2).map_or("", |index| words[index]);
    let has_word = |list| words.iter().any(|word| is_listed(list, word));
    let ends_with_stem =
        |stems: &[&str]| stems.iter().any(|stem| last.trim_end_matches('s').ends_with(stem));
    let has_stem = |stem: &&str| {
        let is_unrelated =
            |index: usize| UNRELATED_STEMS.iter().any(|it| lowercase[index..].starts_with(it));
        lowercase.match_indices(stem).any(|(index, _)| !is_unrelated(index))
    };
    if last == "id" && is_listed("secret session", previous) {
        // Vault's secret ID is a password, and that of AWS Secrets Manager is a name.
        NameClass::Ambiguous
    } else if last == "phrase" && is_listed("pass", previous) {
        NameClass::Password
    } else if is_listed("mnemonic phrase seed", &last)
        || has_word("mnemonic seed") && last == "words"
    {
        NameClass::Mnemonic
    } else if is_listed(IDENTIFIER_WORDS, &last) || has_word("public publishable") && last == "key"
    {
        NameClass::Identifier
    } else if is_listed(METADATA_WORDS, &last) || lowercase.starts_with("--no-") {
        NameClass::Other
    } else if is_listed(PASSWORD_WORDS, &last) || ends_with_stem(&PASSWORD_STEMS) {
        NameClass::Password
    } else if is_listed(CREDENTIAL_WORDS, &last)
        || ends_with_stem(&CREDENTIAL_STEMS) && last != "tokens"
        || last == "key" && (is_listed(KEY_QUALIFIERS, previous) || has_word("secret api"))
    {
        NameClass::Credential
    } else if [PASSWORD_WORDS, CREDENTIAL_WORDS, AMBIGUOUS_WORDS].into_iter().any(has_word)
        || PASSWORD_STEMS.iter().chain(&CREDENTIAL_STEMS).any(has_stem)
        || last.ends_with("key")
    {
        NameClass::Ambiguous
    } else {
        NameClass::Other
    }
}
