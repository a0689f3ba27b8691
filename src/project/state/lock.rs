//! The text of `.stdai/outputs.lock`. It is untrusted: a stanza that does not parse claims nothing.
//!
//! A line that never changes stands between any two hashes, and nothing depends on the whole, so
//! git merges two branches that edit different rules.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use super::{
    EntryRecord, FileRecord, Fingerprint, Hash, Record, SharedRecord, Span, Takeover, check_version,
};
use crate::base::diagnostic::Diagnostic;
use crate::base::layout;
use crate::base::path::ProjectPath;
use crate::model::output::{Origin, SegmentKind, TargetName};

pub const PATH: &str = layout::OUTPUTS_LOCK;
const VERSION: u64 = 1;
const HEADER: &str = "ruleform-lock ";
/// Starts an optional field, which the first release skips, of eight hex digits per fingerprint.
const FINGERPRINTS: &str = "text=";
/// Starts the optional line after a span's hash. The first release skips it as a comment.
const CANONICAL_PREFIX: &str = "#\t";
const ROLES: [(SegmentKind, char); 5] = [
    (SegmentKind::Boilerplate, 'f'),
    (SegmentKind::Fields, 'h'),
    (SegmentKind::Body, 'b'),
    (SegmentKind::Pointer, 'p'),
    (SegmentKind::Copy, 'c'),
];

/// A path has several records after a take-over, or while a merge is unresolved.
pub type Records = BTreeMap<ProjectPath, Vec<Record>>;

#[derive(Debug, Default, PartialEq)]
pub struct Lock {
    pub records: Records,
    /// It has git's conflict markers, and `records` holds both sides.
    pub conflicted: bool,
    /// Some of it could not be read.
    pub damaged: bool,
}

pub fn parse(bytes: &[u8]) -> Result<Lock, Diagnostic> {
    let Some(text) = crate::base::text::decode(bytes) else {
        return Ok(Lock { damaged: true, ..Lock::default() });
    };
    let sides = split_conflict_sides(&text);
    let mut lock = Lock { conflicted: sides.is_some(), ..Lock::default() };
    for side in sides.map_or_else(|| vec![text], Vec::from) {
        let version = side.lines().find_map(|line| line.strip_prefix(HEADER)?.parse().ok());
        let Some(version) = version else {
            lock.damaged = true;
            continue;
        };
        check_version(PATH, version, VERSION)?;
        for stanza in parse_stanzas(&side) {
            let Some((path, record)) = stanza else {
                lock.damaged = true;
                continue;
            };
            let records = lock.records.entry(path).or_default();
            // More than a merge can give would only slow every later look-up.
            if records.len() < 8 && !records.contains(&record) {
                records.push(record);
            }
        }
    }
    Ok(lock)
}

/// The whole file, or `None` when there is nothing to record.
pub fn format<'a>(
    records: impl Iterator<Item = (&'a ProjectPath, &'a [Record])>,
) -> Option<String> {
    let mut text = format!("# Written by `ruleform apply`. Commit it.\n{HEADER}{VERSION}\n");
    let header = text.len();
    records.for_each(|(path, records)| write_stanzas(&mut text, path, records));
    (text.len() > header).then_some(text)
}

/// Both resolutions of a text that has git's conflict markers.
pub fn split_conflict_sides(text: &str) -> Option<[String; 2]> {
    memchr::memmem::find(text.as_bytes(), b"<<<<<<< ")?;
    let mut sides = [String::new(), String::new()];
    let (mut takers, mut conflicts) = ([true, true], 0);
    for line in text.split_inclusive('\n') {
        match takers {
            [true, true] if line.starts_with("<<<<<<< ") => takers = [true, false],
            [true, false] if line.starts_with("|||||||") => takers = [false, false],
            [_, false] if line.trim_end() == "=======" => takers = [false, true],
            [false, true] if line.starts_with(">>>>>>> ") => {
                takers = [true, true];
                conflicts += 1;
            }
            _ => {
                let takeover = sides.iter_mut().zip(takers).filter(|(_, takes)| *takes);
                takeover.for_each(|(side, _)| side.push_str(line));
            }
        }
    }
    (conflicts > 0 && takers == [true, true]).then_some(sides)
}

pub(super) fn write_stanzas(text: &mut String, path: &ProjectPath, records: &[Record]) {
    for record in records {
        // Writing to a string cannot fail.
        let _ = write_stanza(text, &quote_field(path.as_str()), record);
    }
}

fn write_stanza(out: &mut String, path: &str, record: &Record) -> std::fmt::Result {
    let flag = |is_set: bool, field: &'static str| if is_set { field } else { "" };
    match record {
        Record::Taken(Takeover { hash, fingerprints }) => {
            write!(out, "\ntaken\t{path}")?;
            fingerprints.iter().try_for_each(|all| write_fingerprints(out, all))?;
            writeln!(out, "\n\t{hash}")?;
        }
        Record::File(file) => {
            let flags = [flag(file.executable, "\texecutable"), flag(file.section, "\tsection")];
            writeln!(
                out,
                "\nfile\t{path}\t{}{}{}",
                format_targets(&file.targets),
                flags[0],
                flags[1]
            )?;
            for span in &file.spans {
                write!(out, "\t{}\n\t{}", format_origin(span.origin.as_ref()), span.hash)?;
                for (role, length) in &span.segments {
                    let letters = ROLES.iter().filter(|(known, _)| known == role);
                    letters
                        .into_iter()
                        .try_for_each(|(_, letter)| write!(out, " {letter}{length}"))?;
                }
                out.push('\n');
                if let Some(super::CanonicalHash { hash, block_count }) = span.canonical_hash {
                    writeln!(out, "{CANONICAL_PREFIX}{hash} {block_count}")?;
                }
            }
        }
        Record::Shared(shared) => {
            writeln!(out, "\nshared\t{path}{}", flag(shared.created, "\tcreated"))?;
            for entry in &shared.entries {
                let (slot, label) = (serde_json::json!(entry.slot), quote_field(&entry.label));
                let (origin, targets) =
                    (format_origin(entry.origin.as_ref()), format_targets(&entry.targets));
                let taken = flag(entry.taken, "\ttaken");
                write!(out, "\t{slot}\t{label}\t{origin}\t{targets}{taken}")?;
                if !entry.fingerprints.is_empty() {
                    write_fingerprints(out, &entry.fingerprints)?;
                }
                writeln!(out, "\n\t{}", entry.hash)?;
            }
        }
    }
    Ok(())
}

fn write_fingerprints(out: &mut String, fingerprints: &[Fingerprint]) -> std::fmt::Result {
    write!(out, "\t{FINGERPRINTS}")?;
    fingerprints.iter().try_for_each(|fingerprint| write!(out, "{fingerprint:08x}"))
}

fn parse_fingerprints(field: &str) -> Option<Vec<Fingerprint>> {
    let digits = field.strip_prefix(FINGERPRINTS)?;
    let parse = |offset| Fingerprint::from_str_radix(digits.get(offset..offset + 8)?, 16).ok();
    (0..digits.len()).step_by(8).map(parse).collect()
}

/// Each stanza of `text`, or `None` in place of one that does not parse.
pub(super) fn parse_stanzas(text: &str) -> impl Iterator<Item = Option<(ProjectPath, Record)>> {
    let is_comment = |line: &str| line.starts_with('#') && !line.starts_with(CANONICAL_PREFIX);
    let is_content =
        move |line: &&str| !(line.is_empty() || is_comment(line) || line.starts_with(HEADER));
    let mut lines = text.lines().filter(is_content).peekable();
    let mut body = Vec::new();
    std::iter::from_fn(move || {
        let head = lines.next()?;
        body.clear();
        body.extend(std::iter::from_fn(|| {
            lines.next_if(|l| l.starts_with(['\t', '#'])).map(|l| &l[1..])
        }));
        Some(parse_stanza(head, &body))
    })
}

fn parse_stanza(head: &str, body: &[&str]) -> Option<(ProjectPath, Record)> {
    let mut fields = head.split('\t');
    let (kind, path) = (fields.next()?, ProjectPath::new(&unquote_field(fields.next()?)?).ok()?);
    let record = match (kind, body) {
        ("taken", [hash]) => Record::Taken(Takeover {
            hash: Hash::parse(hash)?,
            fingerprints: match fields.next() {
                Some(field) => Some(parse_fingerprints(field)?),
                None => None,
            },
        }),
        ("file", _) => Record::File(FileRecord {
            targets: parse_targets(fields.next()?),
            executable: fields.clone().any(|field| field == "executable"),
            section: fields.any(|field| field == "section"),
            spans: parse_spans(body)?,
        }),
        ("shared", _) => Record::Shared(SharedRecord {
            created: fields.any(|field| field == "created"),
            entries: body.chunks(2).map(parse_entry).collect::<Option<_>>()?,
        }),
        _ => return None,
    };
    Some((path, record))
}

/// Of a canonical hash line, `lines` retain the tab.
fn parse_spans(mut lines: &[&str]) -> Option<Vec<Span>> {
    let mut spans = Vec::new();
    while let [source, hashed, rest @ ..] = lines {
        let mut span = parse_span(source, hashed)?;
        lines = rest;
        if let Some(line) = rest.first().and_then(|line| line.strip_prefix('\t')) {
            let (hash, block_count) = line.split_once(' ')?;
            let (hash, block_count) = (Hash::parse(hash)?, block_count.parse().ok()?);
            (span.canonical_hash, lines) =
                (Some(super::CanonicalHash { hash, block_count }), &rest[1..]);
        }
        spans.push(span);
    }
    lines.is_empty().then_some(spans)
}

fn parse_span(source: &str, hashed: &str) -> Option<Span> {
    let mut words = hashed.split(' ');
    let hash = Hash::parse(words.next()?)?;
    let segment = |word: &str| {
        let (role, _) = ROLES.iter().find(|(_, letter)| word.starts_with(*letter))?;
        Some((*role, word[1..].parse().ok()?))
    };
    let segments = words.map(segment).collect::<Option<_>>()?;
    Some(Span { origin: parse_origin(source)?, hash, segments, canonical_hash: None })
}

fn parse_entry(lines: &[&str]) -> Option<EntryRecord> {
    let [described, hash] = lines else { return None };
    let mut fields = described.split('\t');
    Some(EntryRecord {
        slot: serde_json::from_str(fields.next()?).ok()?,
        label: unquote_field(fields.next()?)?.into_owned(),
        origin: parse_origin(fields.next()?)?,
        targets: parse_targets(fields.next()?),
        taken: fields.any(|field| field == "taken"),
        fingerprints: fields.next().map_or(Some(Vec::new()), parse_fingerprints)?,
        hash: Hash::parse(hash)?,
    })
}

/// `-` for none, the short name for a source under `standards/`, and any other after a slash.
fn format_origin(origin: Option<&Origin>) -> Cow<'_, str> {
    let Some(origin) = origin.map(Origin::as_str) else { return "-".into() };
    match origin.strip_prefix(layout::STANDARDS_PREFIX) {
        Some(short) if !short.starts_with(['-', '/']) => quote_field(short),
        _ => quote_field(&format!("/{origin}")).into_owned().into(),
    }
}

fn parse_origin(field: &str) -> Option<Option<Origin>> {
    let field = unquote_field(field)?;
    Some(match field.strip_prefix('/') {
        Some(whole) => Some(Origin::new(whole)),
        None => (field != "-").then(|| Origin::new([layout::STANDARDS_PREFIX, &field].concat())),
    })
}

fn format_targets(targets: &[TargetName]) -> String {
    if targets.is_empty() { "-".into() } else { targets.join(",") }
}

fn parse_targets(field: &str) -> Vec<TargetName> {
    let is_name = |name: &&str| name.starts_with(|c: char| c != '-') && !name.contains('\r');
    field.split(',').filter(is_name).map(TargetName::from).collect()
}

fn quote_field(text: &str) -> Cow<'_, str> {
    let is_plain = !(text.is_empty() || text.starts_with('"') || text.ends_with(' '))
        && text.bytes().all(|byte| byte >= b' ');
    if is_plain { text.into() } else { serde_json::json!(text).to_string().into() }
}

fn unquote_field(field: &str) -> Option<Cow<'_, str>> {
    if field.starts_with('"') {
        serde_json::from_str::<String>(field).ok().map(Cow::from)
    } else {
        Some(field.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SAMPLE: &str = "ruleform-lock 1\n\n\
        file\tAGENTS.md\tamp,codex\texecutable\tsection\n\
        \t-\n\t00000000000000000000000000000001 f3\n\
        \trules/a.md\n\t00000000000000000000000000000002 h1 b20 p0 c4\n\
        #\t00000000000000000000000000000006 2\n\
        \t/team:rules/b.md\n\t00000000000000000000000000000003 b9\n\n\
        shared\t.mcp.json\tcreated\n\
        \t{\"key\":[\"mcpServers\",\"a\"]}\tserver \"a\"\tmcp.json\tcodex\ttaken\ttext=0000000a0000000b\n\
        \t00000000000000000000000000000004\n\n\
        taken\t\"odd\\tname\"\n\t00000000000000000000000000000005\n";
    const FRAGMENTS: [&str; 20] = [
        "\n",
        "\t",
        "\r",
        " ",
        "\"",
        "\\",
        "-",
        "/",
        "..",
        ",",
        "#",
        "é",
        "\0",
        "<<<<<<< a\n",
        "=======\n",
        ">>>>>>> b\n",
        "||||||| c\n",
        "18446744073709551615",
        "\"\\u0000\"",
        "ruleform-lock 1\n",
    ];

    fn formatted(lock: &Lock) -> Option<String> {
        format(lock.records.iter().map(|(path, records)| (path, &records[..])))
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_do_not_matter() {
        let lock = parse(SAMPLE.as_bytes()).unwrap();
        assert!(!lock.damaged && lock.records.len() == 3);
        assert_eq!(
            parse(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")).as_bytes()).unwrap(),
            lock
        );
    }

    #[test]
    fn a_broken_stanza_claims_nothing_and_spares_the_others() {
        let lock = parse(SAMPLE.replace("b20", "x20").as_bytes()).unwrap();
        assert!(lock.damaged && !lock.records.contains_key("AGENTS.md"));
        assert_eq!(lock.records.len(), 2);
    }

    #[test]
    fn a_conflict_gives_both_sides_and_not_the_base() {
        let text = "a\n<<<<<<< HEAD\nb\n||||||| base\nc\n=======\nd\n>>>>>>> other\ne\n=======\n";
        assert_eq!(
            split_conflict_sides(text).unwrap(),
            ["a\nb\ne\n=======\n", "a\nd\ne\n=======\n"]
        );
        assert_eq!(split_conflict_sides("<<<<<<< never closed\n"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_read_is_written_back_the_same(
            edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, 0..24usize, any::<u8>()), 0..8),
        ) {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            for (at, removed, fragment, byte) in edits {
                let start = at.index(bytes.len());
                let inserted = FRAGMENTS.get(fragment).map_or(vec![byte], |text| text.as_bytes().to_vec());
                bytes.splice(start..bytes.len().min(start + removed), inserted);
            }
            let Ok(lock) = parse(&bytes) else { return Ok(()) };
            for file in lock.records.values().flatten().filter_map(Record::as_file) {
                prop_assert!(file.segments().iter().all(|segment| segment.range.start <= segment.range.end));
                prop_assert!(file.split(&bytes).is_none());
            }
            if let Some(text) = formatted(&lock) {
                let again = parse(text.as_bytes()).unwrap();
                prop_assert!(!again.damaged && !again.conflicted);
                prop_assert_eq!(again.records, lock.records);
            }
        }
    }
}
