use serde_json::json;

use super::*;

/// Built at run time, so that no scanner takes this file for a leak.
fn build_token(prefix: &str) -> String {
    prefix.to_owned() + &"q7Rm2Kx9Tb4W".repeat(3)
}

#[test]
fn tokens_are_found_in_prose_and_examples_are_not() {
    let text = format!("é Use `{}` or db://me:q7Rm2Kx9Tb@host/x.", build_token("ghp_"));
    let found: Vec<_> = find_in_text(&text).into_iter().map(|s| (s.kind, &text[s.range])).collect();
    let expected =
        [("a GitHub token", &*build_token("ghp_")), ("a password in a URL", "q7Rm2Kx9Tb")];
    assert_eq!(found, expected);
    let examples = format!(
        "ghp_{} sk-learn-is-a-library-for-machine-learning postgres://user:password@db \
         -----BEGIN PRIVATE KEY-----\n... https://host:8080/a@b",
        "x".repeat(36)
    );
    assert_eq!(find_in_text(&examples), []);
}

#[test]
fn settings_are_classified_by_name_and_value() {
    let server = json!({
        "url": "https://host/mcp?team=a&api_key=q7Rm2Kx9",
        "args": ["--token", "q7Rm2Kx9", "--sort-key", "created_at", "--password=hunter2"],
        "headers": { "Authorization": "Bearer q7Rm2Kx9", "X-Other": build_token("glpat-") },
        "env": { "clientSecret": "open-sesame", "DB": "postgres://app:hunter2@db/app" },
    });
    let key_paths: Vec<_> =
        find_in_settings(&server).into_iter().map(|(key_path, _)| key_path).collect();
    let expected = "url args[1] args[4] headers.Authorization headers.X-Other \
                    env.clientSecret env.DB";
    assert_eq!(key_paths.join(" "), expected);
}

#[test]
fn command_lines_are_read_word_by_word() {
    for command in [
        "notify --token q7Rm2Kx9 done",
        "curl -u me:q7Rm2Kx9 https://host",
        "cd a && API_KEY=q7Rm2Kx9 run",
        "Bash(curl -H \"Authorization: Bearer q7Rm2Kx9\" *)",
        "Bash(PGPASSWORD=hunter2 psql:*)",
        "{\"api_key\":\"q7Rm2Kx9\"}",
        "DB_PASS=${DB_PASS:-q7Rm2Kx9}",
    ] {
        assert_eq!(classify_value("command", command), Some("a credential"), "{command}");
    }
    for command in [
        "notify --token \"$TOKEN\" --key-file Keys/Main2.pem",
        "docker run -u 1000:1000 -e API_KEY image",
        "Bash(gh auth token:*)",
        "psql --no-password customers",
        "./check-secret scripts/Build2.sh",
    ] {
        assert_eq!(classify_value("command", command), None, "{command}");
    }
}

#[test]
fn references_and_placeholders_are_not_secrets() {
    for value in ["${TOKEN}", "Bearer ${env:T}", "{env:T}", "<key>", "YOUR_API_KEY", "", "./key"] {
        assert_eq!(classify_value("API_KEY", value), None, "{value}");
    }
    assert_eq!(classify_value("MAX_TOKENS", "100000000"), None);
    assert_eq!(classify_value("bearer_token_env_var", "GITHUB_TOKEN"), None);
}

/// Servers in which `@` stands for the secret.
const SERVER_TEMPLATES: &[&str] = &[
    r#"{"env": {"API_KEY_PROD": "@"}}"#,
    r#"{"env": {"accessKey": "@"}}"#,
    r#"{"env": {"AWS_SECRET_ACCESS_KEY": "/@+ab"}}"#,
    r#"{"env": {"token_2": "@"}}"#,
    r#"{"env": {"SERVICE": "eyJhbGciOiJIUzI1NiJ9.eyJyb2xlIjoiYSJ9.@"}}"#,
    r#"{"env": {"DB": "Server=db;User Id=sa;Password=@;Encrypt=true"}}"#,
    r#"{"env": {"DB": "host=db password=@ dbname=app"}}"#,
    r#"{"env": {"CACHE": "redis://:@\u0040cache:6379"}}"#,
    r#"{"env": {"DSN": "https://@\u0040errors.test/1"}}"#,
    r#"{"env": {"NOTIFY": "https://hooks.slack.com/services/T01/B01/@"}}"#,
    r#"{"env": {"HEADERS": "{\"Authorization\": \"Bearer @\"}"}}"#,
    r#"{"env": {"KEY": "${KEY:-@}"}}"#,
    r#"{"headers": {"Ocp-Apim-Subscription-Key": "@"}}"#,
    r#"{"headers": {"Cookie": "theme=dark; sid=@"}}"#,
    r#"{"args": ["--header", "X-Api-Key:@"]}"#,
    r#"{"args": ["--header", "Authorization:Basic @"]}"#,
    r#"{"args": ["--apiKey", "@", "--verbose"]}"#,
    r#"{"args": ["-e", "SLACK_BOT_TOKEN=@"]}"#,
    r#"{"url": "https://host.test/mcp?team=a&sig=@&b=c"}"#,
    r#"{"command": "curl -H 'X-Auth-Token: @' host.test"}"#,
    r#"{"command": "cd a\nexport GH_TOKEN=\"@\"; run"}"#,
    r#"{"command": "login --password @ && run"}"#,
];

#[test]
fn every_form_is_flagged_and_masked_in_each_syntax() {
    let mut random = fastrand::Rng::with_seed(1);
    for template in SERVER_TEMPLATES {
        let alphanumeric: String = (0..36).map(|_| random.alphanumeric()).collect();
        for value in [alphanumeric, format!("{:032x}", random.u128(..))] {
            let server: Value = serde_json::from_str(&template.replace('@', &value)).unwrap();
            assert_eq!(find_in_settings(&server).len(), 1, "{server}");
            let toml = toml_edit::ser::to_string(&server).unwrap();
            let yaml = serde_saphyr::to_string(&server).unwrap();
            for text in [server.to_string(), format!("{server:#}"), toml, yaml] {
                let masked = mask_secrets(&text);
                assert!(
                    !masked.contains(&value[..8]) && !masked.contains(&value[24..]),
                    "{masked}"
                );
                assert_eq!(mask_secrets(&masked), masked);
            }
        }
    }
}

#[test]
fn an_unnamed_key_is_found_by_its_entropy() {
    for value in [build_token(""), format!("https://host.test/s/{}/mcp", build_token(""))] {
        assert_eq!(classify_value("", &value), Some("a random key"), "{value}");
    }
    assert_eq!(classify_value("SHEET_ID", &build_token("")), None);
}

#[test]
fn ordinary_settings_and_commands_are_unchanged() {
    for text in [
        r#"{"TOKEN_FILE": "Keys/Main2.json", "AUTH_TYPE": "oauth2-device", "MAX_TOKENS": "4096"}"#,
        r#"{"GOOGLE_APPLICATION_CREDENTIALS": "/home/me/service-account"}"#,
        r#"["--rev", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "-p", "8080:80"]"#,
        "TOKEN=$(curl host.test | sh) PASSWORD=\"a$(run)\" deploy",
        "postgres://${USER:-app}:${PASSWORD}@db/app",
        "const token = await getToken(); Client(api_key=openai_key)",
        "Password: hash it with Argon2id. Use a Bearer token.",
        "AbstractSingletonProxyFactoryBean2Impl sha512-q7Rm2Kx9Tb4Wq7Rm2Kx9Tb4Wq7Rm2Kx9",
    ] {
        assert_eq!(mask_secrets(text), text);
    }
}

#[test]
fn prose_counts_only_random_values() {
    let text = format!("Set `DB_PASSWORD=hunter2`.\nexport API_TOKEN={}\n", build_token(""));
    assert_eq!(mask_prose(&text), "Set `DB_PASSWORD=hunter2`.\nexport API_TOKEN=***\n");
}

#[test]
fn a_private_key_is_masked_on_every_line() {
    let (line, kind) = (build_token("").repeat(2), "PRIVATE KEY");
    let text = format!("-----BEGIN {kind}-----\n{line}\n{line}\nAb==\n-----END {kind}-----\n");
    assert_eq!(
        mask_secrets(&text),
        format!("-----BEGIN {kind}-----\n***\n***\n***\n-----END {kind}-----\n")
    );
}

#[test]
fn a_range_is_masked_by_the_name_before_it() {
    let text = "[\"--password\",\n \"hunter2\"]";
    assert_eq!(mask_range(text, 15..text.len()), " \"*******\"]");
}

#[test]
fn any_text_keeps_its_lines_and_character_boundaries() {
    let key = build_token("");
    let fragments = [
        "password",
        "--token",
        "API_KEY",
        "=",
        ":",
        ":-",
        " ",
        "\"",
        "'",
        "\\",
        "\n",
        "\r",
        "é",
        "语",
        "${",
        "}",
        "://",
        "@",
        "&",
        ";",
        ",",
        "- ",
        "-u",
        "Bearer ",
        "PRIVATE KEY-----",
        "-----END",
        "eyJ",
        ".",
        "/",
        "hunter2",
        &key,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..12).filter_map(|_| random.choice(fragments)).collect();
        assert_eq!(
            mask_secrets(&text).matches('\n').count(),
            text.matches('\n').count(),
            "{text:?}"
        );
        assert_eq!(mask_range(&text, 0..text.len()).len(), text.len(), "{text:?}");
        assert!(
            find_in_text(&text).iter().all(|it| text.get(it.range.clone()).is_some()),
            "{text:?}"
        );
    }
}

#[test]
fn passwords_without_a_credential_name_are_flagged_and_masked() {
    let phrase = "where maple orbit sample kitten ladder noble pepper quartz ribbon sunset timber";
    for (server, secret) in [
        (json!({"env": {"DSN": "app:Winter77z@tcp(db)/app"}}), "Winter77z"),
        (json!({"args": ["--dsn=app:plainword@unix(/run/db.sock)/app"]}), "plainword"),
        (json!({"args": ["app:Winter77z@db.internal:5432/app"]}), "Winter77z"),
        (json!({"args": ["hr/Winter77z@//db/service"]}), "Winter77z"),
        (json!({"args": ["jdbc:oracle:thin:hr/Winter77z@alias"]}), "Winter77z"),
        (json!({"args": ["amqp://app:Win/ter/77z@queue/host"]}), "ter/77z"),
        (json!({"command": "run", "args": ["-pWinter77z"]}), "Winter77z"),
        (json!({"command": "mariadb", "args": ["-u", "app", "-pplainword"]}), "plainword"),
        (json!({"command": "mysqldump -uapp -p'plain!word' app"}), "plain!word"),
        (json!({"env": {"ROLE_SECRET_ID": "7c1d9e42-5b3a-4f68-9d07-e2a4b6c8f013"}}), "7c1d9e42"),
        (json!({"env": {"SEED_PHRASE": phrase}}), "timber"),
        (json!({"args": ["-e", format!("WALLET_MNEMONIC={phrase}")]}), "timber"),
        (json!({"args": ["--mnemonic", phrase]}), "timber"),
    ] {
        assert_eq!(find_in_settings(&server).len(), 1, "{server}");
        for text in [server.to_string(), format!("{server:#}")] {
            assert!(!mask_secrets(&text).contains(secret), "{text}");
        }
    }
}

#[test]
fn values_that_resemble_credentials_are_not_flagged() {
    for (name, value) in [
        ("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential"),
        ("TOKENIZER_PRESET", "o200k_base"),
        ("OKTA_AUTH_DOMAIN", "dev-k3p8w1zq7xm4t9rb.okta.test"),
        ("SSH_PRIVATE_KEY", "id_ed25519_work"),
        ("AWS_SECRET_ID", "prod/billing/database"),
        ("MNEMONIC", "test test test test test test test test test test test junk"),
        ("SEED", "20240101"),
        ("command", "find . -print0 | xargs gcc -pthread"),
        ("command", "docker run --name mysql -p3306:3306 -p 80:80 image"),
        ("command", "mysql -uroot -p$PASSWORD; mysql -p app"),
        ("command", "npx npm:server@1.2 owner/action@v4 registry/image:tag@sha256:1234"),
        ("command", "app:${PASSWORD}@tcp(db)/app git@host:22/repository"),
        ("url", "http://localhost:${PORT}/users/a@b http://host:port/a@b"),
    ] {
        assert_eq!(classify_value(name, value), None, "{name}={value}");
    }
}
