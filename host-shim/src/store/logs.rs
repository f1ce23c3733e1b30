//! Bounds the logs that the runtime writes to a home, one for each process.

use std::fs::{self, File};
use std::io;
use std::time::Duration;

use super::Home;
use crate::disk::{ignore_not_found, names_in};

const MAX_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 20;
const MAX_AGE: Duration = Duration::from_hours(7 * 24);

/// Keeps the newest logs that fit the limits.
pub fn trim_logs(home: &Home) -> io::Result<()> {
    let folder = home.path().join("logs");
    let describe = |name: String| {
        let path = Some(folder.join(name)).filter(|path| path.extension().is_some_and(|kind| kind == "log"))?;
        let file = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), path))
    };
    let mut logs: Vec<_> = names_in(&folder)?.into_iter().filter_map(describe).collect();
    logs.sort_unstable();
    let mut room = MAX_BYTES;
    for (rank, (age, size, path)) in logs.into_iter().enumerate() {
        if rank >= MAX_FILES || age > MAX_AGE {
            ignore_not_found(fs::remove_file(path))?;
        } else if size > room {
            // Its process may still run, and would go on filling the disk through a file that was only removed.
            ignore_not_found(File::options().write(true).truncate(true).open(path).map(drop))?;
        } else {
            room -= size;
        }
    }
    Ok(())
}
