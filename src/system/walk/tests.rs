use camino::Utf8Path;
use tempfile::TempDir;

use super::*;
use crate::target::Catalog;

fn repository(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = directory.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    directory
}

fn walked(directory: &TempDir, limits: &Limits, towards: Option<&str>) -> Result<Tree> {
    let catalog = Catalog::embedded();
    let disk = Disk::open(Utf8Path::from_path(directory.path()).unwrap())?;
    let towards = towards.map(|path| ProjectPath::new(path).unwrap());
    walk(&disk, &AgentPaths::new(catalog.all()), limits, towards.as_ref())
}

fn paths(tree: &Tree) -> Vec<&str> {
    tree.files.iter().map(|entry| entry.path.as_str()).collect()
}

#[test]
fn ignored_files_are_seen_only_if_they_are_agent_files() {
    let directory = repository(&[
        (".gitignore", ".claude/\n*.log\nCLAUDE.local.md\ntmp/\n"),
        (".claude/rules/a.md", ""),
        (".claude/cache/x", ""),
        ("CLAUDE.local.md", ""),
        ("tmp/AGENTS.md", ""),
        ("a.log", ""),
        ("pkg/.gitignore", "!kept.log\n/gone\n"),
        ("pkg/kept.log", ""),
        ("pkg/gone", ""),
    ]);
    let tree = walked(&directory, &Limits::default(), None).unwrap();
    let seen: Vec<_> = tree.files.iter().map(|e| (e.path.as_str(), e.ignored)).collect();
    let expected = [
        (".claude/rules/a.md", true),
        (".gitignore", false),
        ("CLAUDE.local.md", true),
        ("pkg/.gitignore", false),
        ("pkg/kept.log", false),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn build_folders_are_skipped_and_sources_of_the_same_name_are_not() {
    let kept = [".claude/skills/build/SKILL.md", "pkg/Cargo.toml", "src/target/a.rs"];
    let gone = ["a/node_modules/x/AGENTS.md", "dist/a.js", "pkg/target/a", "sub/.git", "sub/a"];
    let files: Vec<_> = kept.iter().chain(&gone).map(|path| (*path, "")).collect();
    let tree = walked(&repository(&files), &Limits::default(), None).unwrap();
    assert_eq!(paths(&tree), kept);
    let skipped: Vec<_> = tree.skipped.iter().map(ProjectPath::as_str).collect();
    assert_eq!(skipped, ["a/node_modules", "dist", "pkg/target", "sub"]);
}

#[test]
fn a_walk_towards_a_path_leaves_other_folders_alone() {
    let files = [(".claude/rules/x/a.md", ""), ("a/AGENTS.md", ""), ("b/AGENTS.md", "")];
    let tree = walked(&repository(&files), &Limits::default(), Some("a/new/x.rs")).unwrap();
    assert_eq!(paths(&tree), [".claude/rules/x/a.md", "a/AGENTS.md"]);
}

#[test]
fn a_limit_gives_no_part_of_the_tree() {
    let directory = repository(&[("a/b/c", ""), ("d", "")]);
    let exact = Limits { paths: 4, depth: 3, ..Limits::default() };
    assert!(walked(&directory, &exact, None).is_ok());
    for limits in [Limits { paths: 3, ..exact }, Limits { depth: 2, ..exact }] {
        assert!(matches!(walked(&directory, &limits, None), Err(Error::Incomplete(_))));
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_only_inside_the_repository() {
    let outside = repository(&[("secret.md", "")]);
    let directory =
        repository(&[("AGENTS.md", ""), (".agents/skills/a/SKILL.md", ""), (".claude/x", "")]);
    let link = |from: &str, to: &std::path::Path| {
        std::os::unix::fs::symlink(to, directory.path().join(from)).unwrap();
    };
    link("CLAUDE.md", &directory.path().canonicalize().unwrap().join("AGENTS.md"));
    link(".claude/skills", "../.agents/skills".as_ref());
    link(".agents/skills/a/again", "../../../.claude".as_ref());
    link(".claude/rules", outside.path());
    link("GEMINI.md", "../secret.md".as_ref());
    link("QWEN.md", "QWEN.md".as_ref());
    let tree = walked(&directory, &Limits::default(), None).unwrap();
    let real = |path| tree.get(path).map(|entry| entry.stored_at().as_str());
    assert_eq!(real("CLAUDE.md"), Some("AGENTS.md"));
    assert_eq!(real(".claude/skills/a/SKILL.md"), Some(".agents/skills/a/SKILL.md"));
    assert!(!paths(&tree).iter().any(|path| path.contains("secret")));
    let to = |path| &tree.links.iter().find(|link| link.path.as_str() == path).unwrap().to;
    assert_eq!([to(".claude/rules"), to("GEMINI.md")], [&Destination::Outside; 2]);
    assert_eq!(to("QWEN.md"), &Destination::Missing);
    let root = directory.path().join(".claude/skills/");
    assert!(Disk::open(Utf8Path::from_path(&root).unwrap()).is_err());
}

#[test]
fn kinds_come_from_the_descriptors() {
    let catalog = Catalog::embedded();
    let agents = AgentPaths::new(catalog.all());
    for (path, kind) in [
        ("svc/AGENTS.md", Some(FileKind::Root)),
        (".cursor/rules/web/css.mdc", Some(FileKind::Rule)),
        (".cursor/rules/css.txt.md", Some(FileKind::Stray)),
        (".claude/skills/a/AGENTS.md", Some(FileKind::SkillFile)),
        (".claude/commands/go.md", Some(FileKind::Command)),
        (".mcp.json", Some(FileKind::Settings)),
        ("i18n/en/mcp.json", None),
        ("docs/agents.md", None),
        (".stdai/standards/AGENTS.md", None),
    ] {
        assert_eq!(agents.classify_path(path), kind, "{path}");
    }
    let reading = agents.list_readers("pkg/.claude/rules/db/sql.md")[0];
    assert_eq!((reading.directory, reading.name), ("pkg", "db/sql"));
}
