//! Replaces a private file so that no reader sees half of it.

use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The write survives a crash of the shim.
    Buffered,
    /// The write is flushed to the disk, so that it also survives a loss of power.
    Synced,
}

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
