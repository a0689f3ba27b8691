//! Renders whole projects, and checks with the load model what each agent receives.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::render;
use crate::base::path::ProjectPath;
use crate::model::output::{NoteKind, RenderResult};
use crate::source::{LoadOptions, Tree};
use crate::target::{Catalog, File, Files, LoadTrigger};
use crate::{source, target};

const CLIENTS: &str = "claude-code codex gemini copilot opencode qwen-code pi kilo-code cline \
                       continue-dev factory cursor";

const SAMPLE_SOURCES: [(&str, &str); 7] = [
    ("root.md", "ROOT-TEXT"),
    ("nested/svc/root.md", "NESTED-TEXT"),
    ("rules/always.md", "ALWAYS-TEXT"),
    ("rules/web/scoped.md", "---\nglobs: src/**\n---\nSCOPED-TEXT"),
    ("rules/auto.md", "---\nactivation: auto\ndescription: For releases\n---\nAUTO-TEXT"),
    ("rules/manual.md", "---\nactivation: manual\ndescription: Rare\n---\nMANUAL-TEXT"),
    ("skills/deploy/SKILL.md", "---\ndescription: Deploys\n---\nSKILL-TEXT"),
];

struct Project<'a> {
    catalog: &'a Catalog,
    rendered: RenderResult,
    files: Files,
}

/// How often an agent loads a text: at startup, after reading a path, and on demand.
#[derive(Debug, Default, PartialEq)]
struct Copies {
    at_start: usize,
    after_reading: usize,
    on_demand: bool,
}

fn try_render(
    catalog: &Catalog,
    targets: &str,
    settings: &str,
    sources: &[(&str, &str)],
) -> crate::base::error::Result<RenderResult> {
    let mut tree = Tree::default();
    let mut add = |path: &str, text: &str| {
        tree.insert(ProjectPath::new(&format!(".stdai/{path}")).unwrap(), text.as_bytes(), false);
    };
    let tables: String =
        targets.split_whitespace().map(|name| format!("[targets.{name}]\n")).collect();
    add("config.toml", &format!("version = \"1.0\"\n{settings}\n{tables}"));
    sources.iter().for_each(|(path, text)| add(&format!("standards/{path}"), text));
    render(&source::parse(&tree, &catalog.names(), &LoadOptions::default())?, catalog)
}

impl<'a> Project<'a> {
    fn new(catalog: &'a Catalog, targets: &str, sources: &[(&str, &str)]) -> Self {
        Self::with_settings(catalog, targets, "", sources)
    }

    fn with_settings(
        catalog: &'a Catalog,
        targets: &str,
        settings: &str,
        sources: &[(&str, &str)],
    ) -> Self {
        let rendered = try_render(catalog, targets, settings, sources).unwrap();
        let files = rendered
            .outputs
            .iter()
            .map(|output| (output.path.clone(), File::from_output(output)))
            .collect();
        Self { catalog, rendered, files }
    }

    fn list_paths(&self) -> Vec<&str> {
        self.files.keys().map(ProjectPath::as_str).collect()
    }

    fn get_text(&self, path: &str) -> &str {
        self.files.get(path).unwrap_or_else(|| panic!("{path} in {:?}", self.list_paths())).text()
    }

    fn count_copies(&self, target: &str, token: &str, read: &str) -> Copies {
        let target = self.catalog.get(target).unwrap();
        let containing_paths = self.files.iter().filter(|(_, file)| file.text().contains(token));
        let containing_paths: Vec<_> =
            containing_paths.map(|(path, _)| format!("`{path}`")).collect();
        let mut loads = target::load_instructions(target, &self.files);
        loads.extend(target::load_skills(target, &self.files));
        let mut copies = Copies::default();
        for load in loads.iter().filter(|load| load.is_loaded()) {
            let text = self.files[&load.path].text();
            let count = text.matches(token).count();
            match &load.trigger {
                LoadTrigger::Start => {
                    copies.at_start += count;
                    copies.on_demand |= containing_paths.iter().any(|path| text.contains(path));
                }
                LoadTrigger::PathRead(scope, dialect)
                    if scope.build_matcher(*dialect).matches(read) =>
                {
                    copies.after_reading += count;
                }
                LoadTrigger::ModelSelection | LoadTrigger::UserRequest => {
                    copies.on_demand |= count > 0
                }
                LoadTrigger::PathRead(..) | LoadTrigger::StartedIn(_) => {}
            }
        }
        copies
    }

    fn has_note(&self, target: &str, kind: NoteKind, origin: &str) -> bool {
        let mut notes =
            self.rendered.notes.iter().filter(|note| &*note.target == target && note.kind == kind);
        notes.any(|note| note.origins.iter().any(|noted| noted.short() == origin))
    }

    /// Nothing is missing, and whatever is doubled or widened is in the notes.
    fn assert_delivered_or_reported(
        &self,
        target: &str,
        origin: &str,
        token: &str,
        read: Option<&str>,
    ) {
        let copies = self.count_copies(target, token, read.unwrap_or("none"));
        let total = copies.at_start + copies.after_reading;
        let context = format!("{origin} for {target}: {copies:?} in {:?}", self.list_paths());
        let has_note = |kind| self.has_note(target, kind, origin);
        assert!(!has_note(NoteKind::Missing), "noted as missing: {context}");
        assert!(total <= 1 || has_note(NoteKind::Doubled), "doubled: {context}");
        if read.is_none() {
            assert!(copies.at_start > 0, "missing: {context}");
        } else {
            assert!(total > 0 || copies.on_demand, "missing: {context}");
            let is_reported =
                [NoteKind::Widened, NoteKind::Doubled, NoteKind::Fallback].map(has_note);
            assert!(copies.at_start == 0 || is_reported.contains(&true), "widened: {context}");
        }
    }

    fn assert_sample_sources_load(&self, targets: &str) {
        let reads = [None, Some("svc/a.go"), None, Some("src/a.ts"), Some(""), Some(""), Some("")];
        for target in targets.split_whitespace() {
            for ((origin, text), read) in SAMPLE_SOURCES.iter().zip(reads) {
                self.assert_delivered_or_reported(
                    target,
                    origin,
                    text.lines().last().unwrap(),
                    read,
                );
            }
        }
    }
}

/// The targets that support rules, which excludes skill-only formats.
fn list_rule_targets(catalog: &Catalog) -> Vec<&str> {
    let agents = catalog.all().filter(|target| {
        !target.layouts.is_empty() || target.get_output_rule_directory().is_some()
    });
    agents.map(|target| &*target.name).collect()
}

#[test]
fn no_rule_is_missing_for_any_target_any_pair_or_all_together() {
    let catalog = Catalog::embedded();
    let names = list_rule_targets(&catalog);
    let pairs = (0..names.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let pairs = pairs.map(|(a, b)| format!("{} {}", names[a], names[b]));
    for targets in names.iter().map(|&name| name.to_owned()).chain(pairs).chain([names.join(" ")]) {
        Project::new(&catalog, &targets, &SAMPLE_SOURCES).assert_sample_sources_load(&targets);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_order_of_targets_and_sources_never_matters(
        targets in Just(CLIENTS.split_whitespace().collect::<Vec<_>>()).prop_shuffle(),
        sources in Just(SAMPLE_SOURCES.to_vec()).prop_shuffle(),
    ) {
        let catalog = Catalog::embedded();
        let shuffled = try_render(&catalog, &targets.join(" "), "", &sources).unwrap();
        prop_assert_eq!(shuffled, try_render(&catalog, CLIENTS, "", &SAMPLE_SOURCES).unwrap());
    }

    #[test]
    fn any_subset_gets_its_rules_and_every_leak_is_reported(
        picks in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>()), 2..10),
    ) {
        let catalog = Catalog::embedded();
        let names = list_rule_targets(&catalog);
        let picked: std::collections::BTreeMap<_, _> =
            picks.iter().map(|(index, is_recipient)| (*index.get(&names), *is_recipient)).collect();
        let targets = picked.keys().copied().collect::<Vec<_>>().join(" ");
        let recipients: Vec<_> = picked.iter().filter(|(_, is_recipient)| **is_recipient).map(|(name, _)| *name).collect();
        prop_assume!(!recipients.is_empty());
        let some = format!("---\ntargets: {recipients:?}\n---\nSOME-TEXT");
        let scoped = format!("---\ntargets: {recipients:?}\nglobs: '*.go'\n---\nFEW-TEXT");
        let mut sources = SAMPLE_SOURCES.to_vec();
        sources.extend([("rules/some.md", &*some), ("rules/few.md", &*scoped)]);

        let project = Project::new(&catalog, &targets, &sources);
        project.assert_sample_sources_load(&targets);
        for (target, is_recipient) in picked {
            for (origin, token, read) in
                [("rules/some.md", "SOME-TEXT", None), ("rules/few.md", "FEW-TEXT", Some("a.go"))]
            {
                if is_recipient {
                    project.assert_delivered_or_reported(target, origin, token, read);
                } else if project.count_copies(target, token, "a.go") != Copies::default() {
                    prop_assert!(project.has_note(target, NoteKind::Leaked, origin), "{target} in {targets}");
                }
            }
        }
    }
}

#[test]
fn the_observed_clients_have_no_delivery_error_with_a_personal_file() {
    let catalog = Catalog::embedded();
    let mut project = Project::new(&catalog, CLIENTS, &SAMPLE_SOURCES);
    let errors: Vec<_> =
        project.rendered.notes.iter().filter(|note| note.kind.is_delivery_fault()).collect();
    assert!(errors.is_empty(), "{errors:#?}");
    project.files.insert(ProjectPath::new("CLAUDE.local.md").unwrap(), File::new("mine"));
    project.assert_sample_sources_load(CLIENTS);
    assert!(project.get_text(".claude/CLAUDE.md").ends_with("\n@../AGENTS.md\n"));
    assert_eq!(project.get_text("AGENTS.md"), project.get_text(".github/copilot-instructions.md"));
    assert_eq!(project.count_copies("claude-code", "SCOPED-TEXT", "pkg/src/a.ts").after_reading, 0);
}

#[test]
fn a_single_target_gets_the_files_that_its_users_expect() {
    let catalog = Catalog::embedded();
    for (target, expected) in [
        (
            "claude-code",
            ".claude/rules/always.md .claude/rules/web/scoped.md CLAUDE.md svc/CLAUDE.md",
        ),
        ("codex", ".agents/instructions/web/scoped.md AGENTS.md svc/AGENTS.md"),
        ("cursor", ".cursor/rules/always.mdc .cursor/rules/web/scoped.mdc AGENTS.md svc/AGENTS.md"),
        ("gemini", ".agents/instructions/web/scoped.md GEMINI.md svc/GEMINI.md"),
    ] {
        assert_eq!(
            Project::new(&catalog, target, &SAMPLE_SOURCES[..4]).list_paths().join(" "),
            expected
        );
    }
}

#[test]
fn an_agent_that_must_get_two_copies_gets_no_third() {
    let catalog = Catalog::embedded();
    let project = Project::new(&catalog, "codex copilot crush", &[("root.md", "ROOT-TEXT")]);
    assert_eq!(project.count_copies("crush", "ROOT-TEXT", "a.ts").at_start, 2);
}

#[test]
fn a_rule_for_one_agent_stays_out_of_the_shared_file() {
    let catalog = Catalog::embedded();
    let targets = "claude-code codex cursor copilot gemini";
    for owner in ["claude-code", "cursor", "copilot", "gemini"] {
        let rule = format!("---\ntargets: [{owner}]\n---\nOWN-TEXT");
        let project =
            Project::new(&catalog, targets, &[SAMPLE_SOURCES[0], ("rules/own.md", &rule)]);
        for target in targets.split(' ') {
            let copies = project.count_copies(target, "OWN-TEXT", "a.ts").at_start;
            assert_eq!(copies, usize::from(target == owner), "{owner}'s rule for {target}");
        }
    }
}

#[test]
fn an_empty_root_file_prevents_a_fallback() {
    let catalog = Catalog::embedded();
    let sources = [("rules/a.md", "---\ntargets: [codex]\n---\nCODEX-TEXT")];
    let project = Project::new(&catalog, "claude-code codex", &sources);
    assert_eq!(project.count_copies("claude-code", "CODEX-TEXT", ""), Copies::default());
    assert_eq!(
        Project::new(&catalog, "claude-code", &[SAMPLE_SOURCES[2]]).list_paths(),
        [".claude/rules/always.md"]
    );
}

#[test]
fn globs_are_encoded_in_each_dialect() {
    let catalog = Catalog::embedded();
    let sources = [("rules/a.md", "---\napplyTo: \"*.{css,less}, docs/**\"\n---\nText")];
    let project = Project::new(&catalog, "claude-code cursor copilot", &sources);
    for (path, expected) in [
        (".cursor/rules/a.mdc", "\nglobs: **/*.css,**/*.less,docs/**\n"),
        (".github/instructions/a.instructions.md", "\napplyTo: \"**/*.css,**/*.less,docs/**\"\n"),
        (".claude/rules/a.md", "- \"docs/**/*\"\n"),
    ] {
        assert!(project.get_text(path).contains(expected), "{}", project.get_text(path));
    }
}

#[test]
fn a_negated_glob_is_stated_and_reported_but_never_written_as_a_pattern() {
    let catalog = Catalog::embedded();
    let sources = [("rules/a.md", "---\nglobs: ['**/*.ts', '!gen/**']\n---\nTS-TEXT")];
    let project = Project::new(&catalog, "copilot", &sources);
    assert_eq!(project.count_copies("copilot", "TS-TEXT", "notes.txt"), Copies::default());
    assert!(
        project.get_text(".github/instructions/a.instructions.md").contains("(except `gen/**`)")
    );
    assert!(project.has_note("copilot", NoteKind::Widened, "rules/a.md"));
}

#[test]
fn scoped_rules_can_be_inlined_with_their_scope() {
    let catalog = Catalog::embedded();
    let project = Project::with_settings(
        &catalog,
        "codex",
        "scoped_rules = \"inline\"",
        &[SAMPLE_SOURCES[3]],
    );
    assert_eq!(project.list_paths(), ["AGENTS.md"]);
    assert!(
        project.get_text("AGENTS.md").contains("only when working on `src/**`.\n\nSCOPED-TEXT")
    );
}

#[test]
fn links_handles_and_fences_survive_relocation() {
    let catalog = Catalog::embedded();
    let rule = "See [it](../../../docs/db.md), @types/node and @AGENTS.md here.\n\n```sh\nopen";
    let sources = [("rules/a.md", rule), ("rules/b.md", "B-TEXT")];
    let claude = Project::new(&catalog, "claude-code codex", &sources);
    let expected = "[it](../../docs/db.md), @types/node and `@AGENTS.md` here";
    assert!(claude.get_text(".claude/rules/a.md").contains(expected));
    let gemini = Project::new(&catalog, "gemini", &sources);
    assert!(gemini.get_text("GEMINI.md").contains("[it](docs/db.md), `@types/node` and"));
    assert!(gemini.get_text("GEMINI.md").contains("open\n```\n"));
}

#[test]
fn oversized_text_raises_the_limit_or_is_deferred() {
    let catalog = Catalog::embedded();
    let rule = |priority, token| {
        format!("---\npriority: {priority}\n---\n{}{token}", "word ".repeat(10_000))
    };
    let (high, low) = (rule("high", "HIGH-TEXT"), rule("low", "LOW-TEXT"));
    let sources = [("rules/a.md", &*low), ("rules/b.md", &*high)];
    assert_eq!(
        Project::new(&catalog, "codex", &sources).count_copies("codex", "LOW-TEXT", "").at_start,
        1
    );

    let project = Project::new(&catalog, "factory claude-code", &sources);
    assert_eq!(project.count_copies("factory", "HIGH-TEXT", "").at_start, 1);
    assert_eq!(
        project.count_copies("factory", "LOW-TEXT", ""),
        Copies { on_demand: true, ..Copies::default() }
    );
    assert!(project.has_note("factory", NoteKind::Pointer, "rules/a.md"));
    assert_eq!(project.count_copies("claude-code", "LOW-TEXT", "").at_start, 1);
}

#[test]
fn a_root_and_a_nested_root_count_together_against_a_chain_limit() {
    let catalog = Catalog::embedded();
    let (root, nested) = ("a ".repeat(12_800), "b ".repeat(5_120));
    let project =
        Project::new(&catalog, "codex", &[("root.md", &root), ("nested/pkg/root.md", &nested)]);
    assert_eq!(project.get_text(".codex/config.toml").trim(), "project_doc_max_bytes = 65536");
}

#[test]
fn a_collision_names_both_sources() {
    let sources = [("skills/a-b/SKILL.md", "One"), ("skills/a/b/SKILL.md", "Two")];
    let Err(crate::base::error::Error::Invalid(errors)) =
        try_render(&Catalog::embedded(), "codex", "", &sources)
    else {
        panic!("two skills share a directory");
    };
    assert_eq!(errors[0].labels.len(), 2, "{errors:?}");
}

#[test]
fn a_converted_command_does_not_collide_with_a_skill_of_its_name() {
    let catalog = Catalog::embedded();
    let project = Project::new(
        &catalog,
        "codex",
        &[SAMPLE_SOURCES[6], ("commands/deploy.md", "COMMAND-TEXT")],
    );
    assert!(project.get_text(".agents/skills/deploy/SKILL.md").contains("SKILL-TEXT"));
    assert!(project.get_text(".agents/skills/deploy-command/SKILL.md").contains("COMMAND-TEXT"));
}

#[test]
fn hand_written_files_that_hide_or_are_hidden_are_reported() {
    let catalog = Catalog::embedded();
    for (target, hand_written, kind) in
        [("claude-code", "AGENTS.md", NoteKind::Hidden), ("warp", "WARP.md", NoteKind::Missing)]
    {
        let mut sources = source::Sources::default();
        sources.config.targets.insert(target.into(), crate::model::TargetSettings::default());
        let rendered = try_render(&catalog, target, "", &SAMPLE_SOURCES[..1]).unwrap();
        let exists = |path: &ProjectPath| path.as_str() == hand_written;
        let notes = super::report_hand_written_files(&rendered, &sources, &catalog, &exists);
        assert_eq!(notes.iter().map(|note| note.kind).collect::<Vec<_>>(), [kind]);
    }
}
