//! Builds the entries of `mcp.json` from decoded servers.

use serde_json::{Value, json};

use crate::format::fields;
use crate::format::fields::Fields;
use crate::model::{Audience, McpServer, Transport};
use crate::target::dialect::mcp::{self, is_empty, variables};
use crate::target::{Catalog, McpFile, Target};

/// The table with which `server` becomes the entry `native` in this file.
pub fn own_table(server: &McpServer, file: &McpFile, native: &Fields) -> Fields {
    let Some(rendered) = mcp::encode(server, file, &Fields::new()).value else {
        return native.clone();
    };
    let meaning = |value: &Value| {
        fields::map_strings(value, &mut |text| variables::decode_variables(text, file))
    };
    let mut table = native.clone();
    table.retain(|key, value| match rendered.get(key) {
        Some(given) => meaning(given) != meaning(value),
        None => !is_empty(value),
    });
    // A transport's name may be added where it was implied.
    let shape =
        mcp::decode(&server.name, file, native).and_then(|own| file.get_shape(own.transport));
    let is_implied = |key: &str| shape.is_some_and(|s| s.constants.get(key) == rendered.get(key));
    let added = rendered.keys().filter(|key| !native.contains_key(*key) && !is_implied(key));
    table.extend(added.map(|key| (key.clone(), Value::Null)));
    table
}

/// The server as `mcp.json` holds it.
pub fn source_value(server: &McpServer) -> Fields {
    let mut value = Fields::new();
    if server.transport != Transport::Stdio {
        value.insert("type".into(), json!(server.transport));
    }
    value.extend(server.fields.clone());
    match &server.audience {
        Audience::All => None,
        Audience::Only(names) => value.insert("targets".into(), json!(names)),
        Audience::Except(names) => value.insert("exclude_targets".into(), json!(names)),
    };
    value.extend(server.overrides.iter().map(|(target, table)| (target.clone(), json!(table))));
    value
}

/// Reads an entry that is in the source's own shape, as other generators' sources are.
pub fn read_plain(catalog: &Catalog, name: &str, native: &Fields) -> Option<McpServer> {
    let file = catalog.all().flat_map(|target| &target.mcp).find(|file| file.native)?;
    let mut native = native.clone();
    if let Some(address) = native.shift_remove("httpUrl") {
        native.entry("url").or_insert(address);
    }
    let mut server = mcp::decode(name, file, &native)?;
    server.fields.extend(
        native.get("cwd").filter(|cwd| cwd.is_string()).map(|cwd| ("cwd".into(), cwd.clone())),
    );
    Some(server)
}

/// Whether a key of such an entry is one that [`read_plain`] takes.
pub fn is_portable(key: &str) -> bool {
    mcp::SOURCE_FIELDS.contains(&key) || ["type", "transport", "httpUrl"].contains(&key)
}

/// The table that gives `target` the server `own` in place of `shared`. Both are plain entries.
pub fn replacing_table(
    catalog: &Catalog,
    target: &Target,
    shared: &Fields,
    own: &Fields,
) -> Fields {
    let difference = || {
        let file = target.mcp.first()?;
        let expected = mcp::encode(&read_plain(catalog, "", own)?, file, &Fields::new()).value?;
        Some(own_table(&read_plain(catalog, "", shared)?, file, &expected))
    };
    let others = own.clone().into_iter().filter(|(key, _)| !is_portable(key));
    difference().unwrap_or_default().into_iter().chain(others).collect()
}
