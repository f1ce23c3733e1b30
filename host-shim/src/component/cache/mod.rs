//! Compiled components on disk. They are native code that runs unchecked, so each file begins with its own digest.

#[cfg(test)]
mod tests;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::disk::{Durability, replace_atomically};
use crate::secrets::{quick_hash, sha256_hex};

/// The most policies that a config may have, and as many files again.
const MAX_FILES: usize = 32;
const EXTENSION: &str = "cwasm";

pub fn default_dir() -> Option<PathBuf> {
    dirs::cache_dir().map(|cache| cache.join("copilot-harness"))
}

/// Without a usable cache folder the shim still works, and only starts more slowly.
pub fn compile(engine: &Engine, wasm: &[u8], folder: Option<&Path>) -> wasmtime::Result<Component> {
    let Some(folder) = folder else { return Component::from_binary(engine, wasm) };
    let compiler = quick_hash(engine.precompile_compatibility_hash());
    let file = folder.join(format!("{}-{compiler:016x}.{EXTENSION}", sha256_hex(wasm)));
    if let Some(component) = load(engine, &file) {
        return Ok(component);
    }
    let component = Component::from_binary(engine, wasm)?;
    if let Err(error) = store(folder, &file, &component.serialize()?) {
        tracing::debug!("a compiled component could not be cached: {error}");
    }
    Ok(component)
}

fn load(engine: &Engine, file: &Path) -> Option<Component> {
    let bytes = fs::read(file).ok()?;
    let intact = bytes.split_first_chunk::<32>().filter(|(digest, code)| Sha256::digest(code)[..] == digest[..]);
    let Some((_, code)) = intact else {
        tracing::warn!("the compile cache's {file:?} is damaged, so the component is compiled again");
        return None;
    };
    // Eviction goes by modification time, so the file now counts as recently used.
    let _ = fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    // SAFETY: the digest shows that these are the bytes that `serialize` gave, and only this user can write the folder.
    unsafe { Component::deserialize(engine, code) }.ok()
}

fn store(folder: &Path, file: &Path, code: &[u8]) -> io::Result<()> {
    replace_atomically(file, &[&Sha256::digest(code), code], Durability::Buffered)?;

    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    files.sort_by_cached_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
    files.iter().rev().skip(MAX_FILES).try_for_each(fs::remove_file)
}
