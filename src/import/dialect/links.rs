//! Keeps links and `@` imports pointing at their files while text moves into the sources.
//!
//! In marked text each such path counts from the project root and stands between two NULs, which
//! no text holds. So two copies that lie at different depths compare equal.

use crate::base::path::ProjectPath;
use crate::format::markdown;
use crate::source::local_path;
use crate::target::dialect::marker::strip_markers;

const MARK: char = '\0';

/// Where a text lies.
pub struct Site<'a> {
    /// The directory that its links start from.
    pub directory: &'a str,
    /// The directory that its imports start from.
    pub imports_from: &'a str,
    /// The directory moves with the text, so paths into it stay as they are.
    pub is_package: bool,
    pub exists: &'a dyn Fn(&ProjectPath) -> bool,
}

pub fn mark(text: &str, site: &Site) -> String {
    let stays = |path: &ProjectPath| site.is_package && path.is_within(site.directory);
    let found = |from: &str, written: &str| ProjectPath::resolve(from, written).filter(site.exists);
    let links = markdown::find_link_destinations(text).into_iter().filter_map(|range| {
        let written = local_path(&text[range.clone()])?;
        let decoded = written.replace("%20", " ");
        let beside = ProjectPath::resolve(site.directory, &decoded).filter(|path| !stays(path))?;
        // Many people write links from the root, wherever the file lies.
        let from_root = || found("", &decoded).filter(|_| !(site.exists)(&beside));
        Some((range.start..range.start + written.len(), from_root().unwrap_or(beside)))
    });
    let imports = markdown::find_at_mentions(text).into_iter().filter_map(|range| {
        let word =
            Some(&text[range.start + 1..range.end]).filter(|w| !w.starts_with(['/', '~']))?;
        let is_own = found(site.directory, word).as_ref().is_some_and(stays);
        Some((range.start + 1..range.end, found(site.imports_from, word).filter(|_| !is_own)?))
    });
    let mut paths: Vec<_> = links.chain(imports).collect();
    paths.sort_by_key(|(range, _)| range.start);
    let (mut marked, mut copied) = (String::new(), 0);
    for (range, path) in paths {
        if range.start >= copied {
            marked += &format!("{}{MARK}{path}{MARK}", &text[copied..range.start]);
            copied = range.end;
        }
    }
    marked + &text[copied..]
}

/// Spells marked text for the file `source`. `moved` gives the new place of a file that moves
/// too. In a nested root, imports count from its directory, `nested`.
pub fn spell(
    marked: &str,
    source: &str,
    nested: Option<&ProjectPath>,
    moved: &dyn Fn(&ProjectPath) -> Option<ProjectPath>,
) -> String {
    let directory = source.rsplit_once('/').map_or("", |(directory, _)| directory);
    let imports_from = nested.map_or("", ProjectPath::as_str);
    let mut text = String::with_capacity(marked.len());
    for (index, part) in marked.split(MARK).enumerate() {
        match (index % 2 == 1).then_some(part).and_then(|path| ProjectPath::new(path).ok()) {
            Some(path) => {
                let path = moved(&path).unwrap_or(path);
                text += &match text.chars().next_back() {
                    Some('@') => path.relative_to(imports_from),
                    Some('`') => path.to_string(),
                    _ => path.relative_to(directory).replace(' ', "%20"),
                };
            }
            None => text += part,
        }
    }
    text
}

/// The files that marked text imports.
pub fn imports(marked: &str) -> impl Iterator<Item = ProjectPath> {
    let after_signs = marked.split("@\0").skip(1);
    after_signs.filter_map(|rest| ProjectPath::new(rest.split(MARK).next()?).ok())
}

/// Takes away the lines that hold nothing but an import of `path`.
pub fn drop_import(marked: &str, path: &ProjectPath) -> String {
    let import = format!("@{MARK}{path}{MARK}");
    let stands_alone = |line: &&str| line.trim().trim_start_matches(['-', '*', ' ']) == import;
    let kept: String = marked.split_inclusive('\n').filter(|line| !stands_alone(line)).collect();
    strip_markers(&kept)
}

/// Turns each import of `path` into its name, which loads nothing.
pub fn quote_import(marked: &str, path: &ProjectPath) -> String {
    marked.replace(&format!("@{MARK}{path}{MARK}"), &format!("`{MARK}{path}{MARK}`"))
}
