//! The working tree as a [`Store`], as a full checkout with symlinks would have it.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::Arc;
use std::{fs, path};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::{Checkout, Destination, Node, Revision, Store};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::limits::TEXT_FILE_BYTES;
use crate::base::path::{ProjectPath, join};
use crate::base::text;
use crate::system::recorder::{AccessKind, AccessRecorder};

#[derive(Debug)]
pub struct Disk {
    root: Utf8PathBuf,
    recorder: AccessRecorder,
    checkout: Arc<Checkout>,
}

impl Disk {
    /// Refuses a root that is itself a symlink.
    pub fn open(root: &Utf8Path) -> Result<Self> {
        // With a trailing slash, the system would follow the link before we saw it.
        let root: Utf8PathBuf = root.components().collect();
        if fs_err::symlink_metadata(&root)?.is_symlink() {
            let refusal =
                Diagnostic::error(DiagnosticCode::SymlinkedRoot, "the folder to scan is a symlink");
            return Err(refusal.help("name the folder that it points to").into());
        }
        let (root, recorder) = (root.canonicalize_utf8()?, AccessRecorder::default());
        Ok(Self { checkout: Checkout::new(&root, &recorder).into(), root, recorder })
    }

    #[must_use]
    pub fn before(self, recorder: &AccessRecorder) -> Self {
        let checkout = Checkout::new(&self.root, recorder).into();
        Self { recorder: recorder.clone(), checkout, ..self }
    }

    /// Repeats a read that found nothing on disk against the files outside a sparse checkout.
    fn fall_back_to_index<T>(
        &self,
        result: io::Result<T>,
        read: impl FnOnce(&Revision) -> io::Result<T>,
    ) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.checkout.load_sparse_files()?.map_or(Err(error), read)
            }
            result => result,
        }
    }

    fn classify_node(
        &self,
        directory: &str,
        name: &str,
        file_type: fs::FileType,
    ) -> io::Result<Node> {
        let is_placeholder = file_type.is_file()
            && !self.checkout.has_symlinks()
            && self.checkout.read_symlink_placeholder(&join(directory, name))?.is_some();
        Ok(if is_placeholder { Node::Link } else { node_of(file_type) })
    }

    fn list_directory(&self, directory: &str) -> io::Result<Vec<(String, Node)>> {
        let entries = fs::read_dir(self.to_read(directory))?.map(|entry| {
            let entry = entry?;
            let name = entry.file_name().into_string();
            let name = name.unwrap_or_else(|name| name.to_string_lossy().into_owned());
            let node = self.classify_node(directory, &name, entry.file_type()?)?;
            Ok((name, node))
        });
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        if let Some(Ok(mut omitted)) = self.checkout.load_sparse_files()?.map(|f| f.list(directory))
        {
            let present: HashSet<_> = entries.iter().map(|(name, _)| name).collect();
            omitted.retain(|(name, _)| !present.contains(name));
            entries.append(&mut omitted);
        }
        Ok(entries)
    }

    fn read_link(&self, path: &str) -> io::Result<String> {
        let target = fs::read_link(self.to_read(path))?;
        let text = match target.strip_prefix(&self.root) {
            Ok(inside) => "../".repeat(path.matches('/').count()) + &inside.to_string_lossy(),
            Err(_) => target.to_string_lossy().into_owned(),
        };
        Ok(text.replace(path::MAIN_SEPARATOR, "/"))
    }

    fn read_file(&self, path: &ProjectPath, limit: usize) -> io::Result<Vec<u8>> {
        let file = fs::File::open(self.to_read(path.as_str()))?;
        let most = (limit as u64).saturating_add(1);
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
        file.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Where `path` lies, for a caller that is about to read or list it.
    fn to_read(&self, path: &str) -> Utf8PathBuf {
        let located = self.root.join(path);
        self.recorder.record_access(&located, AccessKind::Content);
        located
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// `path`, which is absolute or starts at the root, as a path from the root. `None` outside it.
    pub fn inside(&self, path: &Utf8Path) -> Option<String> {
        let mut whole = Utf8PathBuf::new();
        for part in self.root.join(path).components() {
            match part {
                Utf8Component::ParentDir => drop(whole.pop()),
                part => whole.push(part),
            }
        }
        // The root may go by another name, as `/tmp` does on macOS.
        let is_root = |above: &&Utf8Path| above.canonicalize_utf8().is_ok_and(|at| at == self.root);
        let rest = whole.strip_prefix(whole.ancestors().filter(is_root).last()?).ok()?;
        Some(rest.iter().collect::<Vec<_>>().join("/"))
    }

    /// `None` unless `path` is a file that no symlink leads to.
    pub fn plain_file(&self, path: &str) -> Option<ProjectPath> {
        match self.follow(path).ok()? {
            Destination::File(real) if real.as_str() == path => Some(real),
            _ => None,
        }
    }

    /// `None` unless it is a plain file of text within the size limit.
    pub fn text(&self, path: &str) -> Option<String> {
        text::decode(&self.read(&self.plain_file(path)?, TEXT_FILE_BYTES).ok()?)
    }
}

impl Store for Disk {
    fn list(&self, directory: &str) -> io::Result<Vec<(String, Node)>> {
        self.fall_back_to_index(self.list_directory(directory), |index| index.list(directory))
    }

    fn node(&self, path: &str) -> io::Result<Option<Node>> {
        use io::ErrorKind::{InvalidFilename, NotFound};
        let located = self.root.join(path);
        let result = fs::symlink_metadata(&located).map(|metadata| metadata.file_type());
        // A failure is recorded too, since some callers continue after it.
        self.recorder
            .record_access(&located, AccessKind::from_file_type(result.as_ref().ok().copied()));
        match result {
            Err(error) if matches!(error.kind(), NotFound | InvalidFilename) => {
                self.checkout.load_sparse_files()?.map_or(Ok(None), |index| index.node(path))
            }
            result => self.classify_node("", path, result?).map(Some),
        }
    }

    fn link_text(&self, path: &str) -> io::Result<String> {
        match self.checkout.read_symlink_placeholder(path)? {
            Some(target) => Ok(target),
            None => self.fall_back_to_index(self.read_link(path), |index| index.link_text(path)),
        }
    }

    fn bytes(&self, path: &ProjectPath, limit: usize) -> io::Result<Vec<u8>> {
        self.fall_back_to_index(self.read_file(path, limit), |index| index.bytes(path, limit))
    }

    fn prefetch(&self, paths: &[&ProjectPath], limit: usize) -> Result<()> {
        self.checkout.load_sparse_files()?.map_or(Ok(()), |index| index.prefetch(paths, limit))
    }

    fn get_checkout(&self) -> Option<&Arc<Checkout>> {
        Some(&self.checkout)
    }

    #[cfg(unix)]
    fn is_executable(&self, path: &ProjectPath) -> bool {
        use std::os::unix::fs::MetadataExt;
        let on_disk = fs::metadata(path.on_disk(&self.root)).map(|file| file.mode() & 0o100 != 0);
        self.fall_back_to_index(on_disk, |index| Ok(index.is_executable(path))).unwrap_or(false)
    }

    #[cfg(not(unix))]
    fn is_executable(&self, _: &ProjectPath) -> bool {
        false
    }

    fn excludes(&self) -> String {
        let path = self.root.join(".git/info/exclude");
        path.is_file().then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }
}

fn node_of(file_type: fs::FileType) -> Node {
    match file_type {
        found if found.is_file() => Node::File,
        found if found.is_dir() => Node::Folder,
        found if found.is_symlink() => Node::Link,
        _ => Node::Other,
    }
}
