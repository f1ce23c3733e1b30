//! The slot with real components: the embedded one, and copies of it that differ only in their digest.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::Slot;
use crate::component::{EMBEDDED, Guest, Loader};
use crate::protocol::Swapped;
use crate::secrets::sha256_hex;

/// The embedded component with an empty custom section of this name.
fn variant(name: char) -> Vec<u8> {
    [EMBEDDED, &[0, 2, 1, name as u8]].concat()
}

fn digest(name: char) -> String {
    sha256_hex(variant(name))
}

fn save(folder: &TempDir, bytes: &[u8]) -> PathBuf {
    let path = folder.path().join(format!("{}.wasm", sha256_hex(bytes)));
    fs::write(&path, bytes).unwrap();
    path
}

/// Compiling takes seconds, so the tests share a cache in the build folder.
fn open(configured: Option<PathBuf>, pin: Option<&str>) -> Result<Arc<Slot>> {
    let cache_dir = Path::new(env!("OUT_DIR")).join("test-cache");
    Slot::with_loader(Loader::new(pin)?.with_cache_dir(Some(cache_dir)), configured)
}

async fn swap(slot: &Slot, bytes: &[u8]) -> Result<Swapped> {
    slot.swap(&save(&tempfile::tempdir()?, bytes)).await
}

fn serving(slot: &Slot) -> String {
    slot.current().identity.sha256.clone()
}

fn finish_turn(slot: &Slot) {
    slot.report(&slot.current(), None);
}

fn fault(slot: &Slot, times: usize) {
    for _ in 0..times {
        slot.report(&slot.current(), Some("it trapped"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_swap_serves_new_attempts_and_the_old_component_drains_until_its_last_instance_ends() -> Result<()> {
    let slot = open(None, None)?;
    assert_eq!(slot.status().component_source, "embedded");
    let old = slot.current();
    let running = Guest::new(&old).unwrap();

    let folder = tempfile::tempdir()?;
    let file = save(&folder, &variant('a'));
    assert_eq!(slot.swap(&file).await?.component.sha256, digest('a'));
    assert_eq!(serving(&slot), digest('a'));
    assert_eq!(slot.status().component_source, file.display().to_string());
    assert_eq!(slot.status().draining, std::slice::from_ref(&old.identity));

    drop(running);
    assert_eq!(slot.status().draining, []);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_file_is_recorded_and_the_old_component_keeps_serving() -> Result<()> {
    let (slot, folder) = (open(None, None)?, tempfile::tempdir()?);
    let file = save(&folder, b"text");
    let error = slot.swap(&file).await.err().unwrap();
    assert_eq!(format!("{error:#}"), format!("{} was refused: it is not a WebAssembly component", file.display()));

    let refusal = slot.status().last_refusal.unwrap();
    assert_eq!((Path::new(&refusal.path), &*refusal.reason), (&*file, "it is not a WebAssembly component"));
    assert_eq!(serving(&slot), sha256_hex(EMBEDDED));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_admits_one_file_and_no_other() -> Result<()> {
    let slot = open(None, Some(&digest('a')))?;
    swap(&slot, &variant('a')).await?;
    let error = swap(&slot, &variant('b')).await.err().unwrap();
    let reason = format!("its SHA-256 is {}, and componentSha256 pins {}", digest('b'), digest('a'));
    assert_eq!((error.root_cause().to_string(), serving(&slot)), (reason, digest('a')));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_embedded_component_never_stands_in_for_a_configured_file_that_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for file in [save(&folder, b"text"), folder.path().join("missing.wasm")] {
        let error = open(Some(file.clone()), None).err().unwrap();
        assert_eq!(error.to_string(), format!("component: {} was refused", file.display()));
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_component_that_never_finished_a_turn_is_rolled_back_at_its_third_fault() -> Result<()> {
    let slot = open(None, None)?;
    swap(&slot, &variant('a')).await?;
    fault(&slot, 2);
    assert_eq!(serving(&slot), digest('a'));
    assert!(slot.status().last_rollback.is_none());

    fault(&slot, 1);
    assert_eq!(serving(&slot), sha256_hex(EMBEDDED));
    let rollback = slot.status().last_rollback.unwrap();
    assert_eq!((rollback.from, rollback.to), (digest('a'), sha256_hex(EMBEDDED)));
    assert_eq!(rollback.reason, "3 faults in a row, the last being: it trapped");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_component_that_finished_a_turn_is_never_rolled_back_even_if_it_is_loaded_again() -> Result<()> {
    let slot = open(None, None)?;
    swap(&slot, &variant('a')).await?;
    finish_turn(&slot);
    for loaded_meanwhile in ["", "a", "ba"] {
        for name in loaded_meanwhile.chars() {
            swap(&slot, &variant(name)).await?;
        }
        fault(&slot, 10);
        assert_eq!(serving(&slot), digest('a'));
        assert!(slot.status().last_rollback.is_none(), "after {loaded_meanwhile:?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_returns_to_the_previous_component_only_if_that_finished_a_turn() -> Result<()> {
    for (has_finished_a_turn, expected) in [(true, digest('a')), (false, sha256_hex(EMBEDDED))] {
        let slot = open(None, None)?;
        swap(&slot, &variant('a')).await?;
        if has_finished_a_turn {
            finish_turn(&slot);
        }
        swap(&slot, &variant('b')).await?;
        fault(&slot, 3);
        assert_eq!(serving(&slot), expected);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_turns_of_a_replaced_component_count_neither_for_nor_against_its_successor() -> Result<()> {
    let slot = open(None, None)?;
    let old = slot.current();
    swap(&slot, &variant('a')).await?;
    for outcome in [Some("it trapped"), Some("it trapped"), Some("it trapped"), None] {
        slot.report(&old, outcome);
    }
    assert_eq!(serving(&slot), digest('a'));
    fault(&slot, 3);
    assert_eq!(serving(&slot), sha256_hex(EMBEDDED));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_swap_says_how_to_keep_a_component_that_a_restart_would_not_load() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = save(&folder, &variant('a'));
    for (configured, after_restart, advice) in [
        (None, EMBEDDED.to_vec(), "the embedded component. To keep this one, set plugins.entries.copilot".to_owned()),
        (Some(file.clone()), variant('a'), format!("{}. To keep this component, copy it over", file.display())),
    ] {
        let slot = open(configured, None)?;
        let temporary = swap(&slot, &variant('b')).await?;
        assert!(!temporary.persistent);
        assert!(temporary.advice.as_ref().unwrap().contains(&advice), "{:?}", temporary.advice);

        let lasting = swap(&slot, &after_restart).await?;
        assert_eq!((lasting.persistent, lasting.advice), (true, None));
    }
    Ok(())
}
