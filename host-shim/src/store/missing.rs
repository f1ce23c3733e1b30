//! File operations for which something that is missing is no error.

use std::io;

/// Treats the removal of something that does not exist as a success.
pub fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Lists the names in a folder. A missing folder counts as empty.
pub fn names_in(folder: &std::path::Path) -> io::Result<Vec<String>> {
    match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
    }
}
