//! Tells whether paths name files, without asking the disk once for every word of a long text.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Tree;
use crate::base::path::ProjectPath;

/// After this many different names in one directory, listing it costs less than asking for each.
/// It is high because an apply that writes into a listed directory may leave no stamp.
const LIST_FROM: usize = 2048;

#[derive(Default)]
pub(super) struct Lookup {
    folders: HashMap<String, Names>,
    answers: HashMap<ProjectPath, bool>,
}

/// In lower case, since the disk may ignore case.
enum Names {
    Asked(HashSet<String>),
    Listed(HashSet<String>),
}

impl Lookup {
    pub fn is_file(&mut self, tree: &Tree, path: &ProjectPath) -> bool {
        let mut start = 0_usize;
        let may_exist = path.as_str().split('/').all(|name| {
            let directory = &path.as_str()[..start.saturating_sub(1)];
            start += name.len() + 1;
            self.may_hold(tree, directory, name)
        });
        may_exist && *self.answers.entry(path.clone()).or_insert_with(|| tree.is_file(path))
    }

    /// The paths that were looked up on disk, sorted.
    pub fn into_probed_paths(self) -> Vec<ProjectPath> {
        self.answers.into_keys().collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn may_hold(&mut self, tree: &Tree, directory: &str, name: &str) -> bool {
        let names = self.folders.entry(directory.into()).or_insert(Names::Asked(HashSet::new()));
        match names {
            // A disk may also take two spellings of an accent for one, so it decides those.
            Names::Listed(listed) => !name.is_ascii() || listed.contains(&name.to_lowercase()),
            Names::Asked(asked) => {
                if asked.insert(name.to_lowercase())
                    && asked.len() == LIST_FROM
                    && let Some(listed) = tree.names_in(directory)
                {
                    *names = Names::Listed(listed.iter().map(|name| name.to_lowercase()).collect());
                }
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::recorder::AccessRecorder;

    #[test]
    fn many_words_cost_few_looks_and_files_are_still_found() {
        let directory = tempfile::TempDir::new().unwrap();
        fs_err::create_dir(directory.path().join("docs")).unwrap();
        fs_err::write(directory.path().join("docs/Guide.md"), "").unwrap();
        let (recorder, mut lookup) = (AccessRecorder::new(), Lookup::default());
        let mut tree = Tree::on_disk_before(directory.path().try_into().unwrap(), &recorder);
        tree.insert(ProjectPath::new("held/new.md").unwrap(), &b""[..], false);
        let mut is_file = |path: &str| lookup.is_file(&tree, &ProjectPath::new(path).unwrap());
        for n in 0..6 * LIST_FROM {
            assert!(
                ![format!("w{n}"), format!("docs/w{n}"), format!("w{n}/x")]
                    .iter()
                    .any(|p| is_file(p))
            );
            assert!(n < 2 * LIST_FROM || (is_file("docs/Guide.md") && is_file("held/new.md")));
        }
        assert!(recorder.take_log().unwrap().accesses.len() < 8 * LIST_FROM);
    }
}
