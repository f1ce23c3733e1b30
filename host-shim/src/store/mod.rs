//! What the shim keeps under `copilotHome`.

mod binding;
mod chat_dir;
mod files;
mod home;
mod lock;
mod logs;
mod open_calls;
mod outbox;
#[cfg(test)]
mod tests;
mod usage;

use std::io;

pub use self::binding::Binding;
pub use self::chat_dir::ChatDir;
pub use self::files::{Contents, PendingWrites};
pub use self::home::{Home, ScratchThread};
pub use self::lock::ChatLock;
pub use self::logs::trim_logs;
pub use self::open_calls::{OpenCall, OpenCallFile};
pub use self::outbox::Outbox;
pub use self::usage::{UsageLog, today};

/// Treats the removal of something that does not exist as a success.
fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Lists the names in a folder. A missing folder counts as empty.
fn names_in(folder: &std::path::Path) -> io::Result<Vec<String>> {
    match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
    }
}
