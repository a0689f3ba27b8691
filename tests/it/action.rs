//! The GitHub Action's script, against a mock of the comments API. It needs bash, curl and jq.
#![cfg(unix)]

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tiny_http::{Request, Response, Server};

use crate::sandbox::{Run, Sandbox};

const BOT: &str = "github-actions[bot]";
const RULE: &str = "my app/.stdai/standards/rules/api.md";

/// The comments on pull request 7. A comment's id is its index.
type Comments = Arc<Mutex<Vec<Value>>>;

struct ActionFixture {
    project: Sandbox,
    comments: Comments,
    address: String,
}

impl ActionFixture {
    /// A project in a subdirectory, with one commit.
    fn new() -> Self {
        let (project, comments) = (Sandbox::new(), Comments::default());
        project.write("my app/.stdai/config.toml", "[targets.claude-code]\n");
        project.write(RULE, "Keep handlers thin.\n");
        for line in
            ["ruleform -C 'my app' apply --yes", "git init", "git add -A", "git commit -m base"]
        {
            project.run_ok(line);
        }
        let server = Server::http("127.0.0.1:0").unwrap();
        let (address, served) = (format!("http://{}", server.server_addr()), comments.clone());
        thread::spawn(move || {
            server.incoming_requests().for_each(|request| handle_request(request, &served))
        });
        Self { project, comments, address }
    }

    fn run(&self, base: &str, token: &str) -> Run {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ruleform")).parent().unwrap();
        let home = self.project.home();
        ["summary", "output"].iter().for_each(|name| fs::write(home.join(name), "").unwrap());
        let mut script = self.project.build_command("bash");
        script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/.github/actions/plan/run"));
        script.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        script.envs([
            ("GITHUB_STEP_SUMMARY", home.join("summary")),
            ("GITHUB_OUTPUT", home.join("output")),
        ]);
        script.envs([("GITHUB_API_URL", &*self.address), ("GITHUB_REPOSITORY", "acme/shop")]);
        script.envs([
            ("BASE", base),
            ("TOKEN", token),
            ("AUTHOR", BOT),
            ("PULL_REQUEST", "7"),
            ("FAIL_ON", "error"),
        ]);
        script
            .env("RUNNER_TEMP", home)
            .current_dir(self.project.path("my app"))
            .output()
            .unwrap()
            .into()
    }

    fn read_output(&self, name: &str) -> String {
        fs::read_to_string(self.project.home().join(name)).unwrap()
    }

    fn list_comment_bodies(&self) -> Vec<String> {
        self.comments
            .lock()
            .unwrap()
            .iter()
            .map(|comment| comment["body"].as_str().unwrap().into())
            .collect()
    }
}

fn handle_request(mut request: Request, comments: &Comments) {
    let text =
        serde_json::from_reader::<_, Value>(request.as_reader()).unwrap_or_default()["body"].take();
    let call =
        format!("{} {}", request.method(), request.url().replace("/repos/acme/shop/issues/", ""));
    let may_write = request
        .headers()
        .iter()
        .any(|header| header.to_string() == "Authorization: Bearer may-write");
    let (mut comments, mut response, mut status) = (comments.lock().unwrap(), json!({}), 200);
    if let Some(page) = call.strip_prefix("GET 7/comments?per_page=100&page=") {
        response =
            json!(comments.chunks(100).nth(page.parse::<usize>().unwrap() - 1).unwrap_or_default());
    } else if !may_write {
        status = 403;
    } else if let Some(id) = call.strip_prefix("PATCH comments/") {
        comments[id.parse::<usize>().unwrap()]["body"] = text;
    } else if call == "POST 7/comments" {
        let id = comments.len();
        comments.push(json!({ "id": id, "user": { "login": BOT }, "body": text }));
    } else {
        status = 404;
    }
    request.respond(Response::from_string(response.to_string()).with_status_code(status)).unwrap();
}

#[test]
fn action_updates_only_its_own_comment() {
    let fixture = ActionFixture::new();
    let marker_comment = "<!-- ruleform plan /my app/ -->";
    let others = (0..130)
        .map(|id| json!({ "id": id, "user": { "login": "other" }, "body": marker_comment }));
    fixture.comments.lock().unwrap().extend(others);

    fixture.project.write(RULE, "Keep handlers thin. See [this](../../../gone.md).\n");
    let stale = fixture.run("HEAD", "may-write");
    assert_eq!(stale.status, Some(1), "{stale:?}");
    assert!(fixture.read_output("summary").contains("are not current"));
    assert_eq!(
        fixture.list_comment_bodies()[130],
        format!("{marker_comment}\n{}", fixture.read_output("summary"))
    );
    let sarif =
        fs::read_to_string(fixture.read_output("output").trim().trim_start_matches("sarif="))
            .unwrap();
    assert!(sarif.contains(r#""uri": "my%20app/.stdai/standards/rules/api.md""#), "{sarif}");

    fixture.project.run_ok("ruleform -C 'my app' apply --yes");
    assert_eq!(fixture.run("HEAD", "may-write").status, Some(0));
    let bodies = fixture.list_comment_bodies();
    assert!(bodies[130].contains("are current") && bodies[130].contains("broken-link"));
    assert!(bodies.len() == 131 && bodies[..130].iter().all(|body| body == marker_comment));
}

#[test]
fn read_only_token_warns_and_error_finding_fails() {
    let fixture = ActionFixture::new();
    let run = fixture.run("", "read-only");
    assert_eq!((run.status, fixture.list_comment_bodies().len()), (Some(0), 0), "{run:?}");
    assert!(
        run.stdout.starts_with("::warning::")
            && fixture.read_output("summary").contains("are current")
    );

    fixture.project.write("my app/.claude/rules/own.md", "---\nnever: closed\n");
    let run = fixture.run("", "may-write");
    assert!(run.status == Some(1) && run.stdout.contains("invalid-frontmatter"), "{run:?}");
}

#[test]
fn missing_base_is_fetched_and_invalid_source_is_reported() {
    let fixture = ActionFixture::new();
    let base = fixture.project.run_ok("git rev-parse HEAD");
    fixture.project.write(RULE, "Keep handlers thinner.\n");
    fixture.project.run_ok("git commit -am change");
    let origin = fixture.project.home().join("origin");
    fs::rename(fixture.project.root(), &origin).unwrap();
    fs::create_dir(fixture.project.root()).unwrap();
    fixture.project.run_ok(&format!("git clone --depth=1 file://{} .", origin.display()));
    let run = fixture.run(base.trim(), "may-write");
    assert!(fixture.read_output("summary").contains("+Keep handlers thinner."), "{run:?}");

    fixture.project.write(RULE, "---\nnever: closed\n");
    assert_eq!(fixture.run(base.trim(), "may-write").status, Some(2));
    assert!(fixture.list_comment_bodies()[0].contains("No plan could be made"));
}
