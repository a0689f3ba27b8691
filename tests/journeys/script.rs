//! A parsed journey: its commands and its initial files.

pub struct Script {
    pub path: String,
    pub commands: String,
    /// Each initial file's path and content.
    pub files: Vec<(String, String)>,
}

impl Script {
    pub fn parse(path: &str, text: &str) -> Self {
        let mut script = Self { path: path.into(), commands: String::new(), files: Vec::new() };
        for line in text.replace("\r\n", "\n").split_inclusive('\n') {
            let header =
                line.trim_end().strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --"));
            match (header, script.files.last_mut()) {
                (Some(path), _) => script.files.push((path.into(), String::new())),
                (None, Some((_, content))) => *content += line,
                (None, None) => script.commands += line,
            }
        }
        script
    }

    pub fn requires_unix(&self) -> bool {
        let unix_commands = ["chmod", "symlink", "executable"];
        let mut names = self
            .commands
            .lines()
            .filter_map(|line| line.trim_start_matches("! ").split(' ').next());
        names.any(|name| unix_commands.contains(&name))
    }

    /// Returns the initial files and the commands, without comments and negated assertions.
    pub fn collect_positive_text(&self) -> String {
        let is_positive = |line: &&str| {
            !line.starts_with('#') && !line.starts_with("! std") && !line.starts_with("! contains")
        };
        let files = self.files.iter().flat_map(|(path, content)| [path.as_str(), content]);
        Vec::from_iter(self.commands.lines().filter(is_positive).chain(files)).join("\n")
    }
}
