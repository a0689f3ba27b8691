//! An MCP server without tools, which records how it was started.

use std::io::{BufRead, Write};
use std::path::Path;
use std::{env, io};

use fs_err as fs;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Fallible;

/// The name under which this executable is on a client's `PATH`.
pub const PROGRAM: &str = "recording-server";
/// In the client's environment, for a server's definition to refer to.
pub const VARIABLE: &str = "SERVER_TOKEN";
pub const VALUE: &str = "from-the-environment";
/// A variable that only a server's definition can set.
pub const SETTING: &str = "SERVER_SETTING";
const LOG: &str = "starts.jsonl";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub argument: String,
    pub variable: Option<String>,
    pub setting: Option<String>,
}

pub fn serve(argument: String) -> Fallible {
    let start =
        Start { argument, variable: env::var(VARIABLE).ok(), setting: env::var(SETTING).ok() };
    let log = env::current_exe()?.with_file_name(LOG);
    let mut log = fs::OpenOptions::new().create(true).append(true).open(log)?;
    log.write_all(format!("{}\n", json!(start)).as_bytes())?;

    for line in io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let (key, value) = match request["method"].as_str() {
            Some("initialize") => (
                "result",
                json!({
                    "protocolVersion": request["params"]["protocolVersion"],
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": PROGRAM, "version": "1" },
                }),
            ),
            Some("tools/list") => ("result", json!({ "tools": [] })),
            _ => ("error", json!({ "code": -32601, "message": "no such method" })),
        };
        println!("{}", json!({ "jsonrpc": "2.0", "id": id, key: value }));
    }
    Ok(())
}

/// Returns every recorded start of the executable in `directory`.
pub fn read_starts(directory: &Path) -> Fallible<Vec<Start>> {
    let log = fs::read_to_string(directory.join(LOG)).unwrap_or_default();
    Ok(log.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
