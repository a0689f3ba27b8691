//! `.stdai/cache/`: each pinned source as one file, named by the hash of its bytes.
//!
//! One file is read in a single call and checked against the pin. Unlike a checkout, it holds
//! nothing that an agent could discover as instructions.

use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Diagnostic;
use crate::base::layout::{ROOT_DIRECTORY, SOURCE_CACHE};
use crate::base::limits;
use crate::base::path::ProjectPath;
use crate::source::Tree;
use crate::system::walk::{Destination, Disk, Store};

/// `None` if the source is not cached, or its file is damaged.
pub(super) fn read(project: &Tree, hash: &str) -> Option<Tree> {
    let disk = Disk::open(&project.root().join(SOURCE_CACHE)).ok()?.before(&project.recorder);
    let Destination::File(path) = disk.follow(hash).ok()? else { return None };
    let archive = disk.read(&path, limits::STORED_FILE_BYTES).ok()?;
    let mut rest = (blake3::hash(&archive).to_hex().as_str() == hash).then_some(&*archive)?;
    let mut tree = Tree::default();
    while !rest.is_empty() {
        let (header, after) = rest.split_at(memchr::memchr(0, rest)?);
        let (mode, header) = str::from_utf8(header).ok()?.split_once(' ')?;
        let (size, path) = header.split_once(' ')?;
        let (bytes, after) = after[1..].split_at_checked(size.parse().ok()?)?;
        tree.insert(ProjectPath::new(path).ok()?, bytes, mode == "755");
        rest = after;
    }
    Some(tree)
}

/// Stores the files that `tree` holds, and gives their hash.
pub(super) fn write(root: &Utf8Path, tree: &Tree) -> io::Result<String> {
    let mut archive = Vec::new();
    for (path, file) in &tree.held {
        let mode = if file.executable { 755 } else { 644 };
        write!(archive, "{mode} {} {path}\0", file.bytes.len())?;
        archive.extend_from_slice(&file.bytes);
    }
    let (directory, hash) = (folder(root)?, blake3::hash(&archive).to_hex().to_string());
    let mut staged = tempfile::NamedTempFile::new_in(&directory)?;
    staged.write_all(&archive)?;
    staged.persist(directory.join(&hash))?;
    Ok(hash)
}

/// Makes the directory, which ignores itself.
pub(super) fn folder(root: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let directory = root.join(SOURCE_CACHE);
    if root.join(ROOT_DIRECTORY).is_symlink() || directory.is_symlink() {
        return Err(io::Error::other("nothing is written through a symlink"));
    }
    fs_err::create_dir_all(&directory)?;
    match fs_err::File::create_new(directory.join(".gitignore")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        created => created?.write_all(b"*\n")?,
    }
    Ok(directory)
}

pub(super) fn unwritable(name: &str, error: &io::Error) -> Diagnostic {
    super::unavailable(name, &error.to_string())
        .help(format!("make {SOURCE_CACHE} a writable folder"))
}
