//! What every stored file needs: an atomic write, a format version, and operations for which a missing file is no error.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The write survives a crash of the shim.
    Buffered,
    /// The write is flushed to the disk, so that it also survives a loss of power.
    Synced,
}

/// A JSON object with its format's version as the first field.
#[derive(Deserialize, Serialize)]
pub struct Versioned<T> {
    pub version: u32,
    #[serde(flatten)]
    pub value: T,
}

/// The version alone, which can be read whatever the format.
#[derive(Deserialize)]
pub struct Header {
    pub version: u32,
}

pub fn check_version(found: u32, ours: u32) -> Result<(), String> {
    if found == ours { Ok(()) } else { Err(format!("it has format version {found}, and this release reads {ours}")) }
}

/// Replaces a private file so that no reader sees half of it.
pub fn replace_atomically(path: &Path, parts: &[&[u8]], durability: Durability) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let create = || tempfile::NamedTempFile::new_in(folder);
    let mut file = create().or_else(|_| crate::platform::create_private_dir(folder).and_then(|()| create()))?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    if durability == Durability::Synced {
        file.as_file().sync_data()?;
    }
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

/// Treats the removal of something that does not exist as a success.
pub fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Lists the names in a folder. A missing folder counts as empty.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
    }
}
