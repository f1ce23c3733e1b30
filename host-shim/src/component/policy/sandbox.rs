//! WASI with nothing granted, and the limits on an instance's memory.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime::{ResourceLimiter, ensure, format_err};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::{WasiClocksCtxView, WasiClocksView};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamError};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView, async_trait};

use crate::component::engine::{MAX_MEMORY_BYTES, MAX_TABLE_ELEMENTS};

/// Of stdout and stderr together, in one call.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_RANDOM_BYTES: u64 = 64 << 10;
const MAX_RESOURCES: usize = 1_000;
/// A Python build links a few dozen core modules.
const MAX_CORE_INSTANCES: usize = 256;
const MAX_MEMORIES_OR_TABLES: usize = 16;

pub struct Sandbox {
    wasi: WasiCtx,
    table: ResourceTable,
    output: Output,
    pub limits: Limits,
}

impl Sandbox {
    pub fn new() -> Self {
        let output = Output::default();
        let mut wasi = WasiCtx::builder();
        wasi.stdout(output.clone()).stderr(output.clone()).max_random_size(MAX_RANDOM_BYTES);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { wasi: wasi.build(), table, output, limits: Limits::default() }
    }

    pub fn view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }

    /// What was written to stdout and stderr since this was last called.
    pub fn take_output(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.output.0.lock())).into_owned()
    }
}

pub fn add_to_linker<T: WasiView>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, SleeplessClock<'static>>(linker, |state| SleeplessClock(state.clocks()))
}

/// A clock whose timers are due at once. The deadline interrupts only running code, so a sleep could outlast it.
struct SleeplessClock<'a>(WasiClocksCtxView<'a>);

impl HasData for SleeplessClock<'static> {
    type Data<'a> = SleeplessClock<'a>;
}

impl monotonic_clock::Host for SleeplessClock<'_> {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.0.now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.0.resolution()
    }

    fn subscribe_instant(&mut self, _when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.0.subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, _duration: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.0.subscribe_duration(0)
    }
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 writes to this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let mut written = self.0.lock();
        if written.len() + bytes.len() > MAX_OUTPUT_BYTES {
            written.clear();
            let why = format_err!("it printed more than {} KiB in one call", MAX_OUTPUT_BYTES >> 10);
            return Err(StreamError::Trap(why));
        }
        written.extend(bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(MAX_OUTPUT_BYTES)
    }
}

#[async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

/// Wasmtime's own limits are for each memory and table. A policy may have several, so these are for their sums.
#[derive(Default)]
pub struct Limits {
    memory_bytes: usize,
    table_elements: usize,
}

impl ResourceLimiter for Limits {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.memory_bytes = self.memory_bytes.saturating_add(desired - current);
        ensure!(self.memory_bytes <= MAX_MEMORY_BYTES, "it needed more than {} MiB of memory", MAX_MEMORY_BYTES >> 20);
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired - current);
        ensure!(self.table_elements <= MAX_TABLE_ELEMENTS, "it needed more than {MAX_TABLE_ELEMENTS} table elements");
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES_OR_TABLES
    }

    fn tables(&self) -> usize {
        MAX_MEMORIES_OR_TABLES
    }
}
