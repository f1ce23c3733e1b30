//! Where a policy's files are, and the lock that shims take to change them.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::environment::Environment;
use crate::platform;

pub const LOCK: &str = ".lock";
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const LOCK_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Counters and audits span agents, so they are not in any agent's home.
pub fn folder(environment: &Environment) -> PathBuf {
    environment.state_dir().join("copilot/policies")
}

/// A policy's name may be any text, so it is escaped.
pub fn path(folder: &Path, policy: &str, ending: &str) -> PathBuf {
    folder.join(url::form_urlencoded::byte_serialize(policy.as_bytes()).chain([ending]).collect::<String>())
}

/// The lock lasts as long as the result. The deadline of a policy's call cannot interrupt this wait, so it has its own.
pub fn lock(path: &Path) -> io::Result<File> {
    let (file, started) = (platform::append_to_private_file(path)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(_) if started.elapsed() < LOCK_TIMEOUT => std::thread::sleep(LOCK_POLL_INTERVAL),
            Err(_) => return Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps it locked")),
        }
    }
}
