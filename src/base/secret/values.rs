//! Classifies a value by its characters alone.

use std::ops::Range;

const PLACEHOLDER_WORDS: &str = "example your xxxx placeholder changeme change-me change_me \
    replace redacted dummy sample insert fake todo here ... … *** 123456 abcdef";
/// Default passwords, type names and switches.
const COMMON_VALUES: &str = "password pass passwd pwd pw secret postgres root admin test guest user \
    true false null none undefined string required optional enabled disabled include default \
    prompt stdin token credential credentials same-origin";

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// The runs of at least `min_length` letters, digits, `_` and `-`.
pub fn find_long_words(text: &str, min_length: usize) -> impl Iterator<Item = Range<usize>> {
    let (bytes, is_gap) = (text.as_bytes(), |byte: &u8| !is_word_byte(*byte));
    let mut start = 0;
    std::iter::from_fn(move || {
        // Searching backwards from the earliest possible end skips most bytes of prose.
        while let Some(gap) = bytes.get(start..start + min_length)?.iter().rposition(is_gap) {
            start += gap + 1;
        }
        let end = bytes[start..].iter().position(is_gap).map_or(bytes.len(), |it| start + it);
        let word = std::mem::replace(&mut start, end)..end;
        // The letter of an escape sequence, a diff marker and a flag's dashes are no part of it.
        let escape_length = usize::from(
            bytes[..word.start].ends_with(b"\\") && b"nrt".contains(&bytes[word.start]),
        );
        Some(end - text[word.start + escape_length..end].trim_start_matches('-').len()..end)
    })
}

/// Splits `text` at punctuation, at digits and at camel-case boundaries.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_alphanumeric)?;
        let skip = |from: usize, class: fn(&u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| class(byte)).count()
        };
        let uppercase_end = skip(start, u8::is_ascii_uppercase);
        end = match uppercase_end - start {
            0 if bytes[start].is_ascii_digit() => skip(start, u8::is_ascii_digit),
            0 | 1 => skip(uppercase_end, u8::is_ascii_lowercase),
            _ => {
                uppercase_end
                    - usize::from(bytes.get(uppercase_end).is_some_and(u8::is_ascii_lowercase))
            }
        };
        Some(&text[start..end])
    })
}

pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether `value` refers to a secret or is a placeholder for one, as `${TOKEN}` and `<your key>` do.
pub fn is_placeholder(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    let is_variable_name = value.contains('_')
        && value
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        && !has_random_characters(value);
    let is_enclosed = [('%', '%'), ('<', '>'), ('[', ']'), ('{', '}')]
        .iter()
        .any(|&(open, close)| value.starts_with(open) && value[1..].contains(close));
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|rest| rest.bytes().all(is_word_byte) || !has_random_characters(rest));
    value.is_empty()
        || is_variable_name
        || is_enclosed
        // Credentials are ASCII, or nearly so. Text in another script is a description.
        || value.chars().filter(|character| !character.is_ascii()).count() > 2
        || is_variable
        || ["${", "$(", "{{", "`"].iter().any(|opening| value.contains(opening))
        || ["env:", "{env:", "file:", "{file:", "<"].iter().any(|it| value.starts_with(it))
        || is_listed(COMMON_VALUES, value)
        || PLACEHOLDER_WORDS.split_ascii_whitespace().any(|word| lowercase.contains(word))
}

/// Whether `value` is a URL or a file path. Base64 may also start with `/`.
pub fn is_location(value: &str) -> bool {
    const EXTENSIONS: &str =
        "json pem key crt txt env toml yaml yml p8 p12 pfx ppk pub jks sh js py db md";
    let is_rooted = ["/", "./", "../", "~"].iter().any(|root| value.starts_with(root))
        || value.contains(":\\")
        || value.contains(":/");
    let has_extension = value.rsplit_once('.').is_some_and(|(_, it)| is_listed(EXTENSIONS, it));
    let is_ssh_key = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"]
        .iter()
        .any(|name| value.rsplit('/').next().is_some_and(|file_name| file_name.starts_with(name)));
    value.contains("://")
        || is_ssh_key
        || has_extension
        || (is_rooted && !has_random_characters(value))
}

/// Whether `value` names a way to authenticate, as `DefaultAzureCredential` does.
pub fn is_provider_name(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic())
        && ["Credential", "Credentials", "Provider"].iter().any(|suffix| value.ends_with(suffix))
}

/// The length of the recovery phrase that starts `text`: 12 or more words of 3 to 8 letters.
pub fn measure_mnemonic(text: &str) -> Option<usize> {
    let length = text.bytes().take_while(|byte| byte.is_ascii_lowercase() || *byte == b' ').count();
    let phrase = text[..length].trim_end();
    let words: Vec<_> =
        phrase.split(' ').take_while(|word| (3..=8).contains(&word.len())).collect();
    // The default phrase of a test network repeats one word.
    let distinct_count = std::collections::BTreeSet::from_iter(&words).len();
    (words.len() >= 12 && distinct_count >= 8).then_some(phrase.len())
}

/// Whether `value` is an expression such as `process.env.TOKEN` or `read_token()`.
pub fn is_code(value: &str) -> bool {
    let name_length = value.bytes().take_while(|byte| is_word_byte(*byte)).count();
    let is_access = name_length > 0 && value[name_length..].starts_with(['.', '(', '[', '<']);
    is_access && compute_word_ratio(value) > 0.5
}

/// Whether `value` looks generated: at least `min_length` bytes of high entropy, and no words.
pub fn is_random(value: &str, min_length: usize) -> bool {
    value.len() >= min_length && has_random_characters(value) && !is_placeholder(value)
}

pub fn is_hexadecimal(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// How many of digits, lowercase and uppercase letters occur in `value`.
pub fn count_character_classes(value: &str) -> usize {
    let classes = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    classes.into_iter().filter(|class| value.as_bytes().iter().any(class)).count()
}

fn has_random_characters(value: &str) -> bool {
    // A short value cannot reach the entropy of its alphabet.
    let min_entropy = (0.7 * (value.len() as f64).log2()).min(3.0);
    count_character_classes(value) >= 2
        && (compute_word_ratio(value) < 0.55
            || has_scattered_digits(value)
            || value.split('-').all(is_hexadecimal))
        && compute_entropy(value) >= min_entropy
}

/// Whether letters follow digits more often than in a name such as `oauth2Client`.
pub fn has_scattered_digits(value: &str) -> bool {
    let pairs = value.as_bytes().array_windows();
    pairs.filter(|[first, second]| first.is_ascii_digit() && second.is_ascii_alphabetic()).count()
        >= 3
}

/// A weaker test than [`is_random`], for a value whose prefix or position is evidence already.
pub fn is_plausible_key(value: &str, min_length: usize) -> bool {
    value.len() >= min_length
        && count_character_classes(value) >= 2
        && compute_entropy(value) >= 2.8
        && (value.bytes().all(|byte| byte.is_ascii_alphanumeric()) || has_random_characters(value))
        && !is_placeholder(value)
}

/// Shannon entropy, in bits per byte.
fn compute_entropy(value: &str) -> f64 {
    let mut counts = [0_u32; 256];
    value.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
    let frequencies =
        counts.iter().filter(|count| **count > 0).map(|it| f64::from(*it) / value.len() as f64);
    frequencies.map(|frequency| -frequency * frequency.log2()).sum()
}

/// The fraction of the letters and digits in `value` that belong to pronounceable words.
/// Entropy alone cannot tell a long identifier from a key.
pub fn compute_word_ratio(value: &str) -> f64 {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let (mut word_length, mut total_length) = (0, 0);
    for word in split_words(value).map(str::as_bytes) {
        let is_pronounceable = word.len() >= 3
            && word.iter().filter(|byte| is_vowel(byte)).count() * 5 >= word.len()
            && word.split(is_vowel).all(|consonants| consonants.len() <= 4);
        word_length += if is_pronounceable { word.len() } else { 0 };
        total_length += word.len();
    }
    word_length as f64 / total_length.max(1) as f64
}
