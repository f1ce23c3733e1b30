//! What the shim keeps under `copilotHome`. Every file has a version, mode 0600, and is replaced in one step.

mod binding;
mod chat;
mod home;
mod outbox;

use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::binding::Binding;
pub use self::chat::ChatLock;
pub use self::home::{Home, ScratchThread};
pub use self::outbox::Outbox;

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Survives {
    /// The end of the shim, however it comes.
    Crash,
    PowerLoss,
}

fn write(path: &Path, value: &impl Serialize, survives: Survives) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        value: T,
    }

    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    crate::platform::create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(&Versioned { version: VERSION, value })?)?;
    if survives == Survives::PowerLoss {
        file.as_file().sync_data()?;
    }
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

enum Found<T> {
    Nothing,
    Whole(T),
    /// Why it cannot be read. The file now ends in `.damaged`.
    Damaged(String),
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Found<T>> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }

    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
        read => read?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let parsed = crate::json::parse(&text).and_then(|Header { version }| match version {
        VERSION => crate::json::parse(&text),
        other => Err(format!("it has format version {other}, and this release reads {VERSION}")),
    });
    parsed.map(Found::Whole).or_else(|why| {
        let kept = path.with_added_extension("damaged");
        std::fs::rename(path, &kept)?;
        tracing::warn!("{path:?} cannot be read and is kept as {kept:?}: {why}");
        Ok(Found::Damaged(why))
    })
}

/// What is gone already needs no removing.
fn removed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
