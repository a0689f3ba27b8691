//! A synthetic project, the same for every tool. A size always gives the same bytes.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Size {
    Small,
    Medium,
    Large,
    /// Ten times the large project, which only ruleform runs.
    Tenfold,
}

pub struct Project {
    pub root: Document,
    /// Each is named after its directory.
    pub nested: Vec<Document>,
    pub rules: Vec<Document>,
    pub skills: Vec<(Document, Vec<Document>)>,
    pub commands: Vec<Document>,
    pub subagents: Vec<Document>,
    pub code_files: Vec<String>,
}

pub struct Document {
    pub name: String,
    pub glob: Option<String>,
    pub body: String,
}

const FILES_PER_PACKAGE: usize = 100;
const EXTENSIONS: [&str; 4] = ["rs", "ts", "go", "py"];
const WORDS: &str = "keep check name return close share cache parse store review branch field value \
                     caller buffer window record limit every while because without only";

impl Project {
    pub fn new(size: Size) -> Self {
        // Rules, skills and commands, files in a skill, subagents, nested roots, packages.
        let (rules, skills, notes, subagents, nested, packages) = match size {
            Size::Small => (10, 3, 0, 2, 0, 2),
            Size::Medium => (100, 30, 3, 10, 10, 50),
            Size::Large => (1_000, 300, 3, 100, 100, 500),
            Size::Tenfold => (10_000, 3_000, 3, 1_000, 1_000, 5_000),
        };
        let mut rng = Rng::with_seed(1);
        let package = |index: usize| format!("packages/p{index}");
        let mut generate_documents = |count, name: &dyn Fn(usize) -> String| -> Vec<_> {
            (0..count).map(|index| Document::new(name(index), &mut rng)).collect()
        };
        let code_file = |index: usize| {
            format!(
                "{}/src/m{}/f{index}.{}",
                package(index / FILES_PER_PACKAGE),
                index % 5,
                EXTENSIONS[index % 4]
            )
        };
        let mut project = Self {
            root: generate_documents(1, &|_| "root".into()).remove(0),
            nested: generate_documents(nested, &package),
            rules: generate_documents(rules, &|index| format!("rule-{index}")),
            skills: (generate_documents(skills, &|index| format!("skill-{index}")).into_iter())
                .map(|skill| {
                    (
                        skill,
                        generate_documents(notes, &|index| format!("references/note-{index}.md")),
                    )
                })
                .collect(),
            commands: generate_documents(skills, &|index| format!("command-{index}")),
            subagents: generate_documents(subagents, &|index| format!("subagent-{index}")),
            code_files: (0..packages * FILES_PER_PACKAGE).map(code_file).collect(),
        };
        for rule in project.rules.iter_mut().skip(1).step_by(2) {
            let (package, extension) = (package(rng.usize(..packages)), EXTENSIONS[rng.usize(..4)]);
            rule.glob = Some(match rng.u8(..3) {
                0 => format!("**/*.{extension}"),
                1 => format!("{package}/**/*.{extension}"),
                _ => format!("{package}/src/m{}/**", rng.u8(..5)),
            });
        }
        project
    }
}

impl Document {
    /// Markdown of 1 to 4 KiB.
    fn new(name: String, rng: &mut Rng) -> Self {
        let words: Vec<_> = WORDS.split_whitespace().collect();
        let length = rng.usize(1024..4000);
        let mut body = format!("# {name}\n\n");
        while body.len() < length {
            let line: Vec<_> = (0..10).map(|_| words[rng.usize(..words.len())]).collect();
            body += &format!("- {}.\n", line.join(" "));
        }
        Self { name, glob: None, body }
    }
}
