use serde_json::json;

use super::*;
use crate::model::output::Origin;
use crate::model::{Audience, McpServer, Transport};
use crate::target::Catalog;

#[test]
fn a_server_encoded_without_loss_round_trips() {
    let catalog = Catalog::embedded();
    for (transport, fields) in [
        (Transport::Stdio, json!({"command": "serve", "args": ["-v"], "env": {"MODE": "test"}})),
        (Transport::Http, json!({"url": "https://example.com/mcp"})),
        (Transport::Http, json!({"url": "https://example.com", "headers": {"Key": "${KEY}"}})),
    ] {
        let mut file_count = 0;
        for file in catalog.all().flat_map(|target| &target.mcp) {
            let server = McpServer {
                name: "docs".into(),
                origin: Origin::new(file.file.as_str()),
                audience: Audience::All,
                transport,
                fields: fields.as_object().unwrap().clone(),
                overrides: Default::default(),
            };
            let encoded = encode(&server, file, &Fields::new());
            if encoded.losses.is_empty() {
                assert_eq!(decode("docs", file, &encoded.value.unwrap()), Some(server));
                file_count += 1;
            }
        }
        assert!(file_count >= 10, "{fields} was encoded for {file_count} files");
    }
}
