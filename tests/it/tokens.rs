//! A git source behind a password, served on loopback by `git http-backend`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sandbox::{Run, Sandbox};

const SECRET: &str = "s3cret-value";
/// `x-access-token:` and the secret, in Base64.
const AUTHORIZATION: &str = "Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0LXZhbHVl";

#[test]
fn token_is_sent_only_to_allowed_hosts() {
    let sandbox = Arc::new(Sandbox::new());
    sandbox.write("../served/pack/standards/rules/a.md", "From the pack.");
    for line in ["init", "add .", "commit -m One"] {
        sandbox.run_ok(&format!("git -C ../served/pack {line}"));
    }
    sandbox.run_ok("git config --global credential.helper store");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/pack", listener.local_addr().unwrap());
    let source = format!("url = '{url}'\nauth = 'https-token'\ntoken_env = 'PACK_TOKEN'");
    sandbox.write(".stdai/config.toml", format!("[targets.codex]\n[sources.org]\n{source}"));
    let requests = Arc::new(AtomicUsize::new(0));
    let (server, counter) = (Arc::downgrade(&sandbox), requests.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            counter.fetch_add(1, Ordering::SeqCst);
            let backend = server.upgrade().unwrap().build_command("git");
            handle_request(&stream.unwrap(), backend);
        }
    });
    let apply = |hosts: &str, token: &str| -> Run {
        let mut command = sandbox.build_command("ruleform");
        command.args(["apply", "--yes"]).env("RULEFORM_TOKEN_HOSTS", hosts);
        command.env("PACK_TOKEN", token).output().unwrap().into()
    };

    let refused = apply("git.example.com", SECRET);
    assert!(refused.stderr.contains("RULEFORM_TOKEN_HOSTS does not list 127.0.0.1"), "{refused:?}");
    assert_eq!((refused.status, requests.load(Ordering::SeqCst)), (Some(2), 0));
    let wrong = apply("127.0.0.1", "wrong-value");
    assert!(wrong.status == Some(2) && !wrong.stderr.contains("wrong-value"), "{wrong:?}");

    let applied = apply("git.example.com,127.0.0.1", SECRET);
    assert_eq!(applied.status, Some(0), "{applied:?}");
    assert!(!format!("{applied:?}").contains(SECRET));
    for (path, bytes) in sandbox.read_files("..") {
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{path:?}");
    }
    let fetched = requests.load(Ordering::SeqCst);
    sandbox.run_ok("ruleform plan --check");
    assert_eq!(requests.load(Ordering::SeqCst), fetched, "a cached pin needs no server");
}

fn handle_request(mut stream: &TcpStream, mut git: Command) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("Content-Length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    if header("Authorization: ") != AUTHORIZATION {
        let challenge =
            "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\r\n";
        return stream.write_all(challenge.as_bytes()).unwrap();
    }
    let request: Vec<_> = head[0].split([' ', '?']).collect();
    git.arg("http-backend").stdin(Stdio::piped()).stdout(Stdio::piped()).envs([
        ("GIT_PROJECT_ROOT", "../served"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("GIT_PROTOCOL", header("Git-Protocol: ")),
        ("CONTENT_TYPE", header("Content-Type: ")),
        ("REQUEST_METHOD", request[0]),
        ("PATH_INFO", request[1]),
        ("QUERY_STRING", request[2]),
    ]);
    let mut backend = git.spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&body).unwrap();
    let reply = backend.wait_with_output().unwrap().stdout;
    stream.write_all(&[b"HTTP/1.0 200 OK\r\n", &reply[..]].concat()).unwrap();
}
