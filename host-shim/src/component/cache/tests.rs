use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use wasmtime::Engine;

use super::{compile, load};
use crate::secrets::sha256_hex;

/// Compiles the component with this number, and returns its file in the cache.
fn cache(engine: &Engine, folder: &Path, number: u64) -> PathBuf {
    let wasm = wat::parse_str(format!(r#"(component (import "n{number}" (instance)))"#)).unwrap();
    compile(engine, &wasm, Some(folder)).unwrap();
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.find(|file| file.to_string_lossy().contains(&sha256_hex(&wasm))).unwrap()
}

#[test]
fn a_damaged_file_is_never_loaded_and_is_written_again() {
    let (engine, folder) = (Engine::default(), tempfile::tempdir().unwrap());
    let file = cache(&engine, folder.path(), 0);
    let intact = fs::read(&file).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 2] ^= 1;

    for damaged in [&flipped[..], &intact[..10]] {
        fs::write(&file, damaged).unwrap();
        assert!(load(&engine, &file).is_none());
        cache(&engine, folder.path(), 0);
        assert!(load(&engine, &file).is_some());
    }
}

#[test]
fn the_sixteen_most_recently_used_files_are_kept() {
    let (engine, folder) = (Engine::default(), tempfile::tempdir().unwrap());
    let files: Vec<_> = (0..32).map(|number| cache(&engine, folder.path(), number)).collect();
    for (file, seconds) in files.iter().zip(1..) {
        File::open(file).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }

    cache(&engine, folder.path(), 0);
    cache(&engine, folder.path(), 32);
    assert_eq!(files.iter().filter(|file| !file.exists()).collect::<Vec<_>>(), [&files[1]]);
}

#[test]
fn a_component_compiles_without_a_usable_folder() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let wasm = wat::parse_str("(component)").unwrap();
    for folder in [None, Some(not_a_folder.path())] {
        compile(&Engine::default(), &wasm, folder).unwrap();
    }
}
