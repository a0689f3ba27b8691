use super::*;
use crate::format::frontmatter;
use crate::model::Body;
use crate::model::output::Origin;
use crate::target::{Catalog, FileSyntax};

#[test]
fn description_and_body_round_trip_through_every_format() {
    let body = "Review \"this\":\n\n  - $ARGUMENTS\n";
    let catalog = Catalog::embedded();
    let formats = catalog.all().flat_map(|target| {
        [DocumentKind::Skill, DocumentKind::Command, DocumentKind::Subagent]
            .map(|kind| TargetFormat::list_all(target, kind))
    });
    for target_format in formats.flatten().filter(|target_format| target_format.format.has_body()) {
        let (format, context) = (
            target_format.format,
            format!("{} {:?}", target_format.target.name, target_format.kind),
        );
        let mut document =
            Document::new(target_format.kind, "review", Origin::new("a"), Body::from_text(body));
        document.description = "Reviews: code".into();
        let (fields, path) = (
            target_format.encode_fields(&document).unwrap(),
            target_format.build_path(&document).unwrap(),
        );
        let text = encode_body(&document, body, &format.placeholders).value;
        let keyed_body = format.body.as_deref().map(|key| (key, text.as_str()));
        let (native, native_body) = match format.syntax {
            _ if format.list.is_some() => split_body(format, &embed_body(fields, keyed_body)),
            FileSyntax::Markdown => {
                parse_file(format, &path, &(frontmatter::format_block(&fields) + &text))
            }
            FileSyntax::Toml => parse_file(format, &path, &serialize_toml(fields, keyed_body)),
            FileSyntax::Yaml => parse_file(format, &path, &serialize_yaml(fields, keyed_body)),
            FileSyntax::Json => {
                parse_file(format, &path, &embed_body(fields, keyed_body).to_string())
            }
        }
        .unwrap();

        assert_eq!(decode_body(target_format, &native_body).0, body, "{context}");
        let header = decode_fields(target_format, &native, &|_| Some(document.clone()));
        let expected = format.fields.contains_key("description").then_some("Reviews: code");
        assert_eq!(header.get("description").and_then(Value::as_str), expected, "{context}");
    }
}
