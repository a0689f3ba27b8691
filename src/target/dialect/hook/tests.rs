use serde_json::json;

use super::*;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::model::output::Origin;
use crate::model::{Audience, Hook};
use crate::target::Catalog;

#[test]
fn a_hook_round_trips_through_every_hook_file() {
    let fields = json!({"hooks": [{"type": "command", "command": "./check.sh"}]});
    let source = Hook {
        origin: Origin::new("hooks.json"),
        event: "PreToolUse".into(),
        audience: Audience::All,
        is_native: false,
        fields: fields.as_object().unwrap().clone(),
    };
    for target in Catalog::embedded().all() {
        let Some(file) = &target.hooks else { continue };
        let Some(event) = file.encode_event(&source.event) else { continue };
        let encoded = encode(&source, target, file).value;
        let mut settings = ConfigFileEditor::parse(&file.file, None).unwrap();
        settings.set(&EntryAddress::Element(encoded.list.clone()), &encoded.elements[0]).unwrap();

        let [decoded] = &decode(file, settings.value())[..] else { panic!("{}", target.name) };
        assert_eq!(decoded.event, event, "{}", target.name);
        assert_eq!(list_actions(decoded.value), ["./check.sh"], "{}", target.name);
        let fields = decoded.value.as_object().unwrap().clone();
        let native = Hook { event: event.into(), is_native: true, fields, ..source.clone() };
        let reencoded = encode(&native, target, file).value;
        assert_eq!((reencoded.list, reencoded.elements), (encoded.list, encoded.elements));
    }
}
