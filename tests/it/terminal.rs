//! What the binary prints, and how it treats its output streams.

use crate::sandbox::{Run, Sandbox};

#[test]
fn closed_stdout_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let run = Run::from(
        sandbox.build_command("ruleform").arg("version").stdout(writer).output().unwrap(),
    );
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    assert!(sandbox.run_ok("ruleform version").starts_with("ruleform "));
}

#[test]
fn json_reports_match_their_published_schemas() {
    let sandbox = Sandbox::new();
    sandbox.write("CLAUDE.md", "Be brief.\n");
    sandbox.write(".claude/rules/api.md", "---\npaths: api/**\n---\nUse cents.\n");
    sandbox.write(".claude/commands/go.md", "Go on.\n");
    sandbox.write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "x"}}}"#);
    for (name, command) in [
        ("failure", "plan"),
        ("import", "import"),
        ("plan", "plan --verbose"),
        ("status", "status"),
        ("plan", "apply"),
        ("plan", "adopt"),
        ("which", "which api/a.ts"),
        ("prompt", "prompt go"),
        ("guidelines", "guidelines rust"),
        ("pull", "pull"),
        ("propose", "propose"),
        ("plan", "destroy --yes"),
        ("history", "history"),
        ("targets", "targets"),
        ("version", "version"),
    ] {
        let report = sandbox.run(&format!("ruleform {command} --json")).stdout;
        let report = report.parse().unwrap_or_else(|_| panic!("{command}: {report}"));
        crate::schema::assert_valid(&format!("docs/schemas/{name}.json"), &report);
    }
}
