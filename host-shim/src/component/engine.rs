//! What the guest and the policies have in common: compiling, and the limits on a call.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Store, Trap, UpdateDeadline};

use super::cache;
use crate::platform;

pub const MAX_MEMORY_BYTES: usize = 256 << 20;
/// The most that one call may return. It leaves room for the host's largest message after JSON escaping.
pub const MAX_RETURNED_BYTES: usize = 80 << 20;
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
pub const MAX_LOG_LINES: u32 = 1_000;
const MAX_LINE_CHARS: usize = 2_000;
/// How often the epoch advances.
const TICK: Duration = Duration::from_millis(50);
/// Time for another thread to take over a worker's tasks. Otherwise they come back to this one, until the next tick.
const HAND_OVER: Duration = Duration::from_micros(500);
const CALL_DEADLINE: Duration = Duration::from_secs(5);
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// A wasmtime engine whose epoch advances for as long as it lives.
pub fn start(mut config: Config) -> Result<Engine> {
    // A fault is reported without a backtrace, so the tables for one would only take memory.
    config
        .epoch_interruption(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    if platform::MAY_LACK_ADDRESS_SPACE {
        config.memory_reservation(MAX_MEMORY_BYTES as u64);
    }
    let engine = Engine::new(&config)?;
    let ticking = engine.weak();
    std::thread::Builder::new().name("epoch".into()).spawn(move || {
        while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    Ok(engine)
}

/// `wrapper` is the command to suggest for a core module.
pub fn compile(engine: &Engine, bytes: &[u8], cache_dir: Option<&Path>, wrapper: &str) -> Result<Component> {
    ensure!(bytes.starts_with(b"\0asm"), "it is not a WebAssembly component");
    ensure!(!bytes.starts_with(CORE_MODULE_HEADER), "it is a core module, not a component; wrap it with `{wrapper}`");
    cache::compile(engine, bytes, cache_dir)
        .map_err(|error| anyhow!("it is not a whole, valid component (half written?): {}", error.root_cause()))
}

/// Compiles on one thread, which leaves the other cores to running turns.
pub fn in_background<T: Send>(load: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    tokio::task::block_in_place(|| rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(load))
}

pub fn start_deadline<T>(store: &mut Store<T>) {
    store.set_epoch_deadline(CALL_DEADLINE.div_duration_f32(TICK) as u64);
}

/// The epoch callback for guest code that runs on one of tokio's workers. Most calls take microseconds, which is less
/// than it costs to give the worker's tasks to another thread. So that is done only for a call that is still running at
/// a tick, and a guest that spins delays other chats by one tick at most.
pub fn on_tick(started: Instant) -> wasmtime::Result<UpdateDeadline> {
    if started.elapsed() >= CALL_DEADLINE {
        return Err(Trap::Interrupt.into());
    }
    tokio::task::block_in_place(|| std::thread::sleep(HAND_OVER));
    Ok(UpdateDeadline::Continue(1))
}

pub fn explain(error: &wasmtime::Error) -> String {
    match error.downcast_ref() {
        Some(Trap::Interrupt) => format!("a call ran past its deadline of {CALL_DEADLINE:?}"),
        _ => error.root_cause().to_string(),
    }
}

/// A component's text, made safe for a log or a terminal.
pub fn one_line(text: &str) -> String {
    let line: String = text.chars().take(MAX_LINE_CHARS).map(|c| if c.is_ascii_control() { ' ' } else { c }).collect();
    escape_invisible(&line)
}

/// Writes the characters that steer a terminal or reorder a line as JSON would, so that JSON stays valid.
pub fn escape_invisible(text: &str) -> String {
    let steers = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, c| {
        if steers(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            escaped.push(c)
        }
        escaped
    })
}
