//! Reads a component's file, within a size limit and under the digest that the config pins.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::secrets::sha256_hex;

/// The SHA-256 of the only file that may be loaded.
pub struct Pin {
    /// The config's key, for messages.
    key: &'static str,
    digest: String,
}

impl Pin {
    pub fn parse(key: &'static str, typed: &str) -> Result<Self> {
        let digest = typed.trim().to_ascii_lowercase().trim_start_matches("sha256:").to_owned();
        let is_hex = digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(digest.len() == 64 && is_hex, "{key}: expected 64 hex digits");
        Ok(Self { key, digest })
    }

    pub fn check(&self, bytes: &[u8]) -> Result<()> {
        let (Self { key, digest: pinned }, digest) = (self, sha256_hex(bytes));
        ensure!(digest == *pinned, "its SHA-256 is {digest}, and {key} pins {pinned}");
        Ok(())
    }
}

pub fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    // Opening a pipe or a device could block for ever.
    ensure!(path.metadata().context("cannot read it")?.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes)).context("cannot read it")?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is over the size limit of {} MiB", max_bytes >> 20);
    Ok(bytes)
}
