//! The store in a temporary home. Two `PendingWrites` stand for two shims, and ages are set on the files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use serde_json::{Value, json};
use tempfile::{TempDir, TempPath};
use uuid::Uuid;

use super::{Binding, ChatDir, ChatLock, Contents, Home, Outbox, PendingWrites, ScratchThread};
use crate::failure::ErrorCode;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// One chat in a home of its own, as one shim sees it.
struct Fixture {
    chat: ChatDir,
    pending_writes: PendingWrites,
    _folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let chat = ChatDir::new(&Home::new(folder.path().to_owned()), "chat");
        fs::create_dir_all(chat.folder()).unwrap();
        Self { chat, pending_writes: PendingWrites::default(), _folder: folder }
    }

    fn lock(&self) -> ChatLock {
        ChatLock::try_acquire(&self.chat, &self.pending_writes).unwrap().unwrap()
    }

    fn lock_as_another_shim(&self) -> ChatLock {
        ChatLock::try_acquire(&self.chat, &PendingWrites::default()).unwrap().unwrap()
    }

    /// Makes the chat's writes fail until the result is dropped, by putting a file where its folder belongs. Unlike a
    /// permission, this also stops root.
    fn break_disk(&self) -> TempPath {
        fs::remove_dir(self.chat.folder()).unwrap();
        fs::write(self.chat.folder(), "").unwrap();
        TempPath::try_from_path(self.chat.folder()).unwrap()
    }

    fn thread_folder(&self, thread: Uuid) -> PathBuf {
        self.chat.home.path().join("session-state").join(thread.to_string())
    }

    /// Creates the thread's folder, as the runtime would.
    fn create_thread(&self, thread: Uuid) -> Uuid {
        fs::create_dir_all(self.thread_folder(thread)).unwrap();
        thread
    }
}

fn new_binding() -> Binding {
    Binding::new(Uuid::new_v4(), Vec::new(), r#"{"key":"key","memory":{"unanswered":null}}"#).unwrap()
}

fn bound_thread(lock: &ChatLock) -> Option<Uuid> {
    lock.binding().unwrap().valid().map(|binding| binding.thread)
}

fn set_age(path: &Path, age: Duration) {
    File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

fn days(age: Duration) -> u64 {
    age.as_secs() / DAY.as_secs()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_is_released_within_the_timeout_goes_to_the_waiter() {
    let fixture = Fixture::new();
    let held = fixture.lock();
    let mut waiting = std::pin::pin!(ChatLock::acquire(&fixture.chat, &fixture.pending_writes, DAY));
    assert!(waiting.as_mut().now_or_never().is_none());
    drop(held);
    waiting.await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lock_that_is_held_past_the_timeout_fails_the_waiter_and_no_other_chat() {
    let fixture = Fixture::new();
    let _held = fixture.lock();
    let (started, timeout) = (Instant::now(), Duration::from_millis(40));
    let refused = ChatLock::acquire(&fixture.chat, &fixture.pending_writes, timeout).await;
    assert!(started.elapsed() >= timeout);
    let message = "another process has held this chat for 40ms (lockTimeoutMs); let its turn end, or stop it";
    assert_eq!(refused.err(), Some(ErrorCode::ThreadBusy.because(message)));

    let other = ChatDir::new(&fixture.chat.home, "other");
    ChatLock::acquire(&other, &fixture.pending_writes, Duration::ZERO).await.unwrap();
}

#[test]
fn the_lock_tells_a_runtime_whether_it_was_the_last_to_hold_the_thread() {
    let fixture = Fixture::new();
    let [thread, a, b] = [1, 2, 3].map(Uuid::from_u128);
    let was_last = [a, a, b, a].map(|runtime| fixture.lock().record_holder(runtime, thread).unwrap());
    assert_eq!(was_last, [false, true, false, false]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_binding_is_stored_with_its_version_and_read_by_another_shim() {
    let (fixture, binding) = (Fixture::new(), new_binding());
    assert!(matches!(fixture.lock().binding().unwrap(), Contents::Missing));
    let lock = fixture.lock();
    lock.write_binding(binding.clone()).await.unwrap();
    drop(lock);

    let stored: Value = serde_json::from_slice(&fs::read(fixture.chat.binding_path()).unwrap()).unwrap();
    assert_eq!(stored["version"], 1);
    let read = fixture.lock_as_another_shim().binding().unwrap().valid().unwrap();
    assert_eq!((read.thread, read.state()), (binding.thread, binding.state()));
}

#[test]
fn a_binding_that_is_corrupt_or_of_another_version_is_set_aside_and_its_thread_is_still_found() {
    let binding = new_binding();
    let with_version = |version: u32| {
        let mut fields = json!(binding);
        fields["version"] = version.into();
        fields.to_string()
    };
    for (text, reason) in [
        (with_version(2), "it has format version 2, and this release reads 1"),
        (with_version(1)[..80].to_owned(), "EOF while parsing"),
        (with_version(1).replace("retired", "other"), "missing field `retired`"),
    ] {
        let fixture = Fixture::new();
        fixture.create_thread(binding.thread);
        let (lock, path) = (fixture.lock(), fixture.chat.binding_path());
        fs::write(&path, &text).unwrap();

        assert!(matches!(lock.binding().unwrap(), Contents::Damaged(why) if why.contains(reason)), "{reason}");
        assert_eq!(fs::read_to_string(path.with_added_extension("damaged")).unwrap(), text);
        assert!(matches!(lock.binding().unwrap(), Contents::Missing));
        assert_eq!(lock.threads(None).unwrap(), [binding.thread]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_write_is_read_from_memory_and_is_retried_when_the_chat_is_next_locked() {
    let (fixture, binding) = (Fixture::new(), new_binding());
    let (lock, broken) = (fixture.lock(), fixture.break_disk());
    assert_eq!(lock.write_binding(binding.clone()).await.unwrap_err().code, ErrorCode::HomeUnusable);
    drop(lock);
    assert_eq!(bound_thread(&fixture.lock()), Some(binding.thread));
    assert!(fixture.pending_writes.chats().contains(&fixture.chat));

    drop(broken);
    assert_eq!(bound_thread(&fixture.lock_as_another_shim()), None);
    drop(fixture.lock());
    assert_eq!(bound_thread(&fixture.lock_as_another_shim()), Some(binding.thread));
    assert!(fixture.pending_writes.chats().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_write_does_not_replace_what_another_shim_wrote_since() {
    let (fixture, newer) = (Fixture::new(), new_binding());
    let (lock, broken) = (fixture.lock(), fixture.break_disk());
    lock.write_binding(new_binding()).await.unwrap_err();
    drop((lock, broken));

    fixture.lock_as_another_shim().write_binding(newer.clone()).await.unwrap();
    assert_eq!(bound_thread(&fixture.lock()), Some(newer.thread));
}

#[test]
fn a_home_is_full_while_its_pending_writes_are_over_64_mib() {
    let fixture = Fixture::new();
    let (lock, _broken) = (fixture.lock(), fixture.break_disk());
    let (outbox, is_full) = (lock.outbox(), || fixture.pending_writes.is_full(&fixture.chat.home));
    outbox.put(1, &json!({ "text": "x".repeat((64 << 20) - r#"{"version":1,"text":""}"#.len()) }));
    assert!(!is_full());

    outbox.put(2, &json!({}));
    assert!(is_full());
    assert!(!fixture.pending_writes.is_full(&Home::new("another".into())));

    outbox.confirm(2).unwrap();
    assert!(!is_full());
}

#[test]
fn erasing_a_chat_removes_its_files_and_its_pending_writes() {
    let fixture = Fixture::new();
    let (lock, broken) = (fixture.lock(), fixture.break_disk());
    lock.outbox().put(1, &json!({}));
    drop(broken);
    lock.outbox().put(2, &json!({}));

    lock.erase().unwrap();
    assert!(ChatDir::all(&fixture.chat.home).unwrap().is_empty());
    assert!(fixture.lock().outbox().waiting().unwrap().is_empty());
}

#[test]
fn the_outbox_lists_writes_on_disk_and_in_memory_in_numeric_order_until_they_are_confirmed() {
    let fixture = Fixture::new();
    let (lock, broken) = (fixture.lock(), fixture.break_disk());
    let outbox = lock.outbox();
    outbox.put(10, &json!({ "text": "in memory" }));
    drop(broken);
    // As text, the first of these would sort before the second.
    for number in [100_000_000, 99_999_999, 9] {
        outbox.put(number, &json!({}));
    }
    assert_eq!(outbox.waiting().unwrap(), [9, 10, 99_999_999, 100_000_000]);
    assert_eq!(outbox.read::<Value>(10).unwrap().unwrap()["text"], "in memory");

    outbox.confirm(9).unwrap();
    outbox.confirm(10).unwrap();
    assert_eq!(outbox.waiting().unwrap(), [99_999_999, 100_000_000]);
}

#[test]
fn a_damaged_write_leaves_the_outbox_when_it_is_read() {
    let fixture = Fixture::new();
    let lock = fixture.lock();
    let outbox = lock.outbox();
    outbox.put(2, &json!({}));
    fs::write(fixture.chat.folder().join("unsent/00000001.json"), "{").unwrap();
    assert_eq!(outbox.waiting().unwrap(), [1, 2]);
    assert_eq!(outbox.read::<Value>(1).unwrap(), None);
    assert_eq!(outbox.waiting().unwrap(), [2]);
}

#[test]
fn outbox_numbers_follow_the_clock_and_still_rise_if_it_was_set_back() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
    assert!(Outbox::number_after(None) >= now && Outbox::number_after(Some(1)) >= now);
    assert_eq!(Outbox::number_after(Some(2 * now)), 2 * now + 1);
}

#[test]
fn claimed_threads_are_listed_by_age_and_a_new_claim_resets_the_age() {
    let fixture = Fixture::new();
    let (chat, [a, b]) = (&fixture.chat, [1, 2].map(Uuid::from_u128));
    for (thread, age) in [(a, 2 * DAY), (b, 90 * DAY)] {
        chat.claim_thread(thread).unwrap();
        set_age(&chat.folder().join(format!("thread-{thread}")), age);
    }
    let ages = || chat.claimed_threads().unwrap().into_iter().map(|(id, age)| (id, days(age))).collect::<Vec<_>>();
    assert_eq!(ages(), [(b, 90), (a, 2)]);
    chat.claim_thread(b).unwrap();
    assert_eq!(ages(), [(a, 2), (b, 0)]);

    chat.erase_thread(fixture.create_thread(a)).unwrap();
    assert_eq!(ages(), [(b, 0)]);
    assert!(!fixture.thread_folder(a).exists());
}

#[test]
fn a_chat_is_as_old_as_its_binding_or_else_its_folder_or_else_its_lock() {
    let fixture = Fixture::new();
    let (chat, _lock) = (&fixture.chat, fixture.lock());
    fs::write(chat.binding_path(), "").unwrap();
    set_age(&chat.binding_path(), 2 * DAY);
    set_age(&chat.lock_path(), 4 * DAY);
    assert_eq!(days(chat.idle_for()), 2);

    fs::remove_file(chat.binding_path()).unwrap();
    set_age(&chat.folder(), 3 * DAY);
    assert_eq!(days(chat.idle_for()), 3);

    fs::remove_dir(chat.folder()).unwrap();
    assert_eq!(days(chat.idle_for()), 4);
}

#[test]
fn the_first_claim_of_a_session_key_returns_the_chats_that_had_it() {
    let fixture = Fixture::new();
    let [old, unrelated, new] = ["old", "unrelated", "new"].map(|id| ChatDir::new(&fixture.chat.home, id));
    assert!(old.claim_key("key").unwrap().is_empty());
    assert!(unrelated.claim_key("other").unwrap().is_empty());
    assert!(new.claim_key("key").unwrap() == [old]);
    assert!(new.claim_key("key").unwrap().is_empty());
}

#[test]
fn a_scratch_thread_is_erased_when_it_is_dropped_or_abandoned_and_not_before() {
    let fixture = Fixture::new();
    let home = &fixture.chat.home;
    let live = ScratchThread::new(home).unwrap();
    let threads = [live.id, Uuid::new_v4(), Uuid::new_v4()].map(|thread| fixture.create_thread(thread));
    let [_, abandoned, _unmarked] = threads;
    fs::write(home.harness_dir("scratch").join(abandoned.to_string()), "").unwrap();

    home.erase_abandoned_threads();
    assert_eq!(threads.map(|thread| home.has_thread(thread)), [true, false, true]);
    drop(live);
    assert_eq!(threads.map(|thread| home.has_thread(thread)), [false, false, true]);
}
